"""Networks that timm builds: most presets, timm's own names, and repositories in timm's format."""

from pathlib import Path
from typing import Any

import timm
from timm.data.config import resolve_model_data_config
from timm.layers.mlp import SwiGLUPacked
from torch import Tensor, nn

from bagflow.errors import InputError
from bagflow.features.encoders.presets import Preset
from bagflow.features.encoders.pretrained import Pretrained, with_patch_mean
from bagflow.features.encoders.tensors import misfits, read_tensors, refuse_misfits, without_weights
from bagflow.features.encoders.transform import Transform
from bagflow.features.encoders.weights import CONFIG

INTERPOLATIONS = ("bilinear", "bicubic")


def build(preset: Preset) -> Any:
    """Build a preset's architecture, with random weights."""
    return timm.create_model(str(preset.architecture), num_classes=0, **_arguments(preset))


def from_preset(preset: Preset, weights: Path) -> Pretrained:
    with without_weights():
        model = build(preset)
    _fill(model, weights, preset.repository)
    return _pretrained(model, preset)


def from_file(name: str, file: Path) -> Pretrained:
    architecture = name.removeprefix("timm/").partition("@")[0]
    if not timm.is_model(architecture):
        raise InputError(
            f"`{name}` is not a timm architecture, so a file of weights does not describe it. "
            f"Give `encoder.weights` the folder that holds them with their {CONFIG}."
        )
    with without_weights():
        model = timm.create_model(architecture, num_classes=0)
    _fill(model, file, name)
    return _pretrained(model, None)


def from_folder(folder: Path, preset: Preset | None) -> Pretrained:
    # Asking for no classifier here would make timm forgive any missing weight.
    with without_weights():
        model: Any = timm.create_model(f"local-dir:{folder}", **_arguments(preset))
    if misfits(model, state := read_tensors(folder)):
        del state  # timm converts the checkpoints of older versions, or says what is wrong
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, **_arguments(preset))
    else:
        model.load_state_dict(state, assign=True)
    if model.num_classes:
        model.reset_classifier(0)
    return _pretrained(model, preset)


def _arguments(preset: Preset | None) -> dict[str, Any]:
    if not preset:
        return {}
    return preset.arguments | ({"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU} if preset.swiglu else {})


def _fill(model: Any, weights: Path, name: str) -> None:
    """Load the weights. Every one must be there, and nothing more but a classifier."""
    state, wanted = read_tensors(weights), model.state_dict()
    heads = model.pretrained_cfg.get("classifier") or ()
    heads = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    state = {key: value for key, value in state.items() if key in wanted or not key.startswith(heads)}
    refuse_misfits(misfits(model, state), weights, name)
    model.load_state_dict(state, assign=True)


def _pretrained(model: Any, preset: Preset | None) -> Pretrained:
    def embed(images: Tensor) -> Tensor:
        output: Tensor = model(images)
        if preset and preset.with_patch_mean:
            return with_patch_mean(output, model.num_prefix_tokens)
        return output[:, 0] if output.ndim == 3 else output

    return Pretrained(model, embed, (preset and preset.transform) or _transform_of(model))


def _transform_of(model: Any) -> Transform:
    data = resolve_model_data_config(model)  # type: ignore[no-untyped-call]
    channels, side, width = data["input_size"]
    if (channels, side) != (3, width) or data["interpolation"] not in INTERPOLATIONS:
        raise InputError("The encoder must take RGB squares, resized by bilinear or bicubic interpolation.")
    resized = int(side / data["crop_pct"])
    offset = round((resized - side) / 2)  # as torchvision's CenterCrop
    return Transform(side, resized, offset, data["interpolation"], tuple(data["mean"]), tuple(data["std"]))
