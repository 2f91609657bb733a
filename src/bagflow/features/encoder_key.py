"""The part of a feature store's name that comes from the encoder."""

from bagflow.features.encoders.presets import RESNETS
from bagflow.features.encoders.weights import SHA256, model_files
from bagflow.features.fingerprints import Fingerprints
from bagflow.features.settings import EncoderSettings


def encoder_key(settings: EncoderSettings, fingerprints: Fingerprints) -> tuple[str, ...]:
    """A download is known by its name alone. If it changes upstream, `collect` refuses the mixture."""
    if settings.weights is None:
        return (settings.name, SHA256) if settings.name in RESNETS else (settings.name,)
    return settings.name, fingerprints.of(model_files(settings.weights.expanduser())).content
