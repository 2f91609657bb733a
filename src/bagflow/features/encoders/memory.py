"""How much memory an encoder needs, worked out while planning and so without PyTorch."""

from pathlib import Path

from bagflow.errors import InputError
from bagflow.features.encoders.presets import RESNETS, preset_of
from bagflow.features.encoders.weights import model_files
from bagflow.features.settings import EncoderSettings

UNKNOWN_MILLION_WEIGHTS = 1200
"""A model that is not downloaded yet is taken to be as large as the largest presets."""
LIBRARIES_MB = 500
ACTIVATIONS_MB = 100
"""For each thread, since on a processor each encodes a batch of its own."""


def encoder_memory_mb(settings: EncoderSettings, weights: Path, threads: int) -> int:
    """Estimate the megabytes that an extraction job needs beyond what it needs with ResNet50."""
    if settings.name in RESNETS:
        return 0
    preset = preset_of(settings.name)
    millions = preset.million_weights if preset else _million_weights(weights)
    # Weights are held once, in float32 at first. Leaving a fast path in mid-run adds the 16-bit copy.
    return round(1.5 * 4 * millions + LIBRARIES_MB + ACTIVATIONS_MB * threads)


def _million_weights(weights: Path) -> float:
    """An upper bound: the files may hold as little as two bytes for each weight."""
    try:
        return sum(file.stat().st_size for file in model_files(weights)) / 2e6
    except (InputError, OSError):
        return UNKNOWN_MILLION_WEIGHTS
