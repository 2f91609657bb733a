"""Networks from timm and from transformers, loaded from disk. No code that comes with a model is run."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from bagflow.errors import InputError, is_the_files_fault
from bagflow.features.encoders.prepare import Prepare
from bagflow.features.encoders.presets import PRESETS, Preset
from bagflow.features.encoders.resnet import read_tensors
from bagflow.features.encoders.transform import Transform
from bagflow.features.encoders.weights import CONFIG, model_files

INTERPOLATIONS = ("bilinear", "bicubic")


@dataclass
class Pretrained:
    """(B, 3, H, W), normalised -> (B, width) float32."""

    module: nn.Module
    embed: Callable[[Tensor], Tensor]
    transform: Transform
    dtype: torch.dtype = torch.float32

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Only products run at `dtype`: norms and the residual stream keep float32."""
        self.dtype = dtype
        self.module.eval().requires_grad_(False)
        for layer in self.module.modules():
            if type(layer) in (nn.Linear, nn.Conv2d):
                layer.to(dtype)
        self.module.to(device)

    def __call__(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return self.embed(images).float()


def load_network(name: str, weights: Path) -> Pretrained:
    preset = PRESETS.get(name)
    if preset and preset.architecture:
        return _from_preset(preset, model_files(weights)[0])
    if weights.is_file():
        return _from_timm_file(name, weights)
    if not (weights / CONFIG).is_file():
        raise InputError(f"{weights} has no {CONFIG}. Copy it there from the model's repository.")
    try:
        config = json.loads((weights / CONFIG).read_bytes())
        network = _from_timm_folder(weights) if "architecture" in config else _from_transformers(weights)
    except torch.OutOfMemoryError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        if not is_the_files_fault(error):
            raise
        cause = str(error).strip().split("\n\n")[0][:400]
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which bagflow never runs. Choose another encoder."
        raise InputError(f"`{name}` cannot be loaded from {weights}: {cause}") from error
    return network


def build(preset: Preset) -> Any:
    import timm
    from timm.layers.mlp import SwiGLUPacked

    layers = {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU} if preset.swiglu else {}
    arguments: dict[str, Any] = preset.arguments | layers
    return timm.create_model(str(preset.architecture), num_classes=0, **arguments)


def _from_preset(preset: Preset, file: Path) -> Pretrained:
    model = build(preset)
    _fill(model, file, preset.repository)

    def with_patch_mean(images: Tensor) -> Tensor:
        tokens = model(images).float()
        return torch.cat([tokens[:, 0], tokens[:, model.num_prefix_tokens :].mean(1)], dim=1)

    return Pretrained(model, with_patch_mean if preset.with_patch_mean else model, preset.transform)


def _from_timm_file(name: str, file: Path) -> Pretrained:
    import timm

    architecture = name.removeprefix("timm/")
    if not timm.is_model(architecture):
        raise InputError(
            f"`{name}` is not a timm architecture, so a file of weights does not describe it. "
            f"Give `encoder.weights` the folder that holds them with their {CONFIG}."
        )
    try:
        model = timm.create_model(architecture, num_classes=0)
    except RuntimeError as error:
        raise InputError(f"Config, `encoder.name`: {error}") from error
    _fill(model, file, name)
    return _timm(model)


def _from_timm_folder(folder: Path) -> Pretrained:
    import timm

    # Asking for no classifier here would make timm forgive any missing weight.
    model: Any = timm.create_model(f"local-dir:{folder}", pretrained=True)
    if model.num_classes:
        model.reset_classifier(0)
    return _timm(model)


def _timm(model: Any) -> Pretrained:
    from timm.data.config import resolve_model_data_config

    data = resolve_model_data_config(model)  # type: ignore[no-untyped-call]
    channels, side, width = data["input_size"]
    if (channels, side) != (3, width) or data["interpolation"] not in INTERPOLATIONS:
        raise InputError("The encoder must take RGB squares, resized by bilinear or bicubic interpolation.")
    resized = int(side / data["crop_pct"])
    mean, std = tuple(data["mean"]), tuple(data["std"])

    def embed(images: Tensor) -> Tensor:
        output: Tensor = model(images)
        return output[:, 0] if output.ndim == 3 else output

    offset = round((resized - side) / 2)  # as torchvision's CenterCrop
    return Pretrained(model, embed, Transform(side, resized, offset, data["interpolation"], mean, std))


def _fill(model: Any, file: Path, name: str) -> None:
    """Every weight must be there, and nothing more but a classifier."""
    state, wanted = read_tensors(file), model.state_dict()
    heads = model.pretrained_cfg.get("classifier") or ()
    heads = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    state = {key: value for key, value in state.items() if key in wanted or not key.startswith(heads)}
    odd = {key for key in state.keys() ^ wanted.keys() if "num_batches_tracked" not in key}
    _refuse_misfits(odd or [key for key in state if state[key].shape != wanted[key].shape], file, name)
    model.load_state_dict(state)


def _refuse_misfits(keys: Collection[str], weights: Path, name: str) -> None:
    if keys:
        raise InputError(f"{weights} does not fit `{name}`: {len(keys)} weights differ, such as {min(keys)}.")


def _from_transformers(folder: Path) -> Pretrained:
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    inert: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    model, loading = transformers.AutoModel.from_pretrained(
        folder, dtype=torch.float32, weights_only=True, output_loading_info=True, **inert
    )
    name, model = type(model).__name__, getattr(model, "vision_model", model)
    has_class_token = any(key.endswith("cls_token") for key in model.state_dict())
    unused = ("pooler.",) if has_class_token else ()
    _refuse_misfits([key for key in loading["missing_keys"] if not key.startswith(unused)], folder, name)
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide patches at random
        model.config.mask_ratio = 0.0

    def embed(images: Tensor) -> Tensor:
        output = model(pixel_values=images)
        pooled = output.last_hidden_state[:, 0] if has_class_token else output.get("pooler_output")
        if pooled is None:
            raise InputError(f"{name} gives no single vector for a picture. Choose another encoder.")
        return torch.flatten(pooled, 1)

    processor = transformers.AutoImageProcessor.from_pretrained(folder, **inert)
    return Pretrained(model, embed, _transform_of(processor))


def _transform_of(processor: Any) -> Transform:
    """Read from the processor's settings, then held against what the processor itself does."""
    side = 320
    probe = torch.randint(256, (3, side, side), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    expected = processor(probe, return_tensors="pt")["pixel_values"]
    input_px, size = expected.shape[-1], processor.size
    resized = size.get("shortest_edge") or size.get("height") or input_px
    if getattr(processor, "crop_pct", None) and resized < 384:  # ConvNeXt's rule
        resized = int(resized / processor.crop_pct)
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0] * 3, [1] * 3)
    interpolation = {2: "bilinear", 3: "bicubic"}.get(int(processor.resample), "bilinear")
    transform = Transform(
        input_px, resized, (resized - input_px) // 2, interpolation, tuple(mean), tuple(std)
    )
    ours = Prepare(transform, torch.device("cpu"))(probe[None])
    if ours.shape != expected.shape or (ours - expected).abs().mean() > 0.02:
        raise InputError(f"its {type(processor).__name__} does more than resize, crop and normalise.")
    return transform
