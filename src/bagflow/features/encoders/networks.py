"""Loading an encoder's network from disk. No code that comes with a model is run.

timm and transformers take seconds to import, so each is imported only for a network that needs it.
"""

import json
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from bagflow.errors import InputError, is_the_files_fault
from bagflow.features.encoders.presets import RESNETS, preset_of
from bagflow.features.encoders.pretrained import Pretrained
from bagflow.features.encoders.resnet import ResNet50
from bagflow.features.encoders.transform import Transform
from bagflow.features.encoders.weights import CONFIG


class Network(Protocol):
    """Maps normalised, channels-last float32 images (B, 3, H, W) to float32 features (B, width)."""

    transform: Transform

    def accelerate(self, dtype: torch.dtype, fused: bool) -> None:
        """Leave the plain path, in place. The float32 weights are gone afterwards."""

    def __call__(self, images: Tensor) -> Tensor: ...


def load_network(name: str, weights: Path, device: torch.device) -> Network:
    """Load a network on its plain path: float32, and PyTorch's public operators."""
    if stages := RESNETS.get(name):
        return ResNet50(weights, device, stages)
    try:
        network = _load_pretrained(name, weights)
    except InputError:
        raise
    except Exception as error:
        if not is_the_files_fault(error):
            raise
        cause = str(error).strip().split("\n\n")[0][:400]
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which bagflow never runs. Choose another encoder."
        raise InputError(f"`{name}` cannot be loaded from {weights}: {cause}") from error
    network.module.eval().requires_grad_(False).to(device)
    return network


def _load_pretrained(name: str, weights: Path) -> Pretrained:
    preset = preset_of(name)
    has_architecture = preset and preset.architecture
    if weights.is_dir() and not has_architecture:
        if not (weights / CONFIG).is_file():
            raise InputError(f"{weights} has no {CONFIG}. Copy it there from the model's repository.")
        if "architecture" not in json.loads((weights / CONFIG).read_bytes()):
            from bagflow.features.encoders import transformers_models

            return transformers_models.from_folder(weights, preset)
    from bagflow.features.encoders import timm_models

    if preset and has_architecture:
        return timm_models.from_preset(preset, weights)
    return (
        timm_models.from_folder(weights, preset) if weights.is_dir() else timm_models.from_file(name, weights)
    )
