"""Networks that transformers builds from a repository's config.json."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from bagflow.errors import InputError
from bagflow.features.encoders.prepare import Prepare
from bagflow.features.encoders.presets import Preset
from bagflow.features.encoders.pretrained import Pretrained, with_patch_mean
from bagflow.features.encoders.tensors import read_tensors, refuse_misfits
from bagflow.features.encoders.transform import Transform

LOCAL_DATA_ONLY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


def from_folder(folder: Path, preset: Preset | None) -> Pretrained:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    config = transformers.AutoConfig.from_pretrained(folder, **LOCAL_DATA_ONLY)
    with torch.device("meta"):
        model_class = type(transformers.AutoModel.from_config(config, trust_remote_code=False))  # type: ignore[no-untyped-call]
    model, loading = model_class.from_pretrained(
        None, config=config, state_dict=read_tensors(folder), dtype=torch.float32, output_loading_info=True
    )
    name, model = model_class.__name__, getattr(model, "vision_model", model)
    has_class_token = any(key.endswith("cls_token") for key in model.state_dict())
    unused = ("pooler.",) if has_class_token else ()
    refuse_misfits([key for key in loading["missing_keys"] if not key.startswith(unused)], folder, name)
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide patches at random
        model.config.mask_ratio = 0.0

    def embed(images: Tensor) -> Tensor:
        output = model(pixel_values=images)
        if preset and preset.with_patch_mean:
            return with_patch_mean(output.last_hidden_state, 1 + getattr(config, "num_register_tokens", 0))
        pooled = output.last_hidden_state[:, 0] if has_class_token else output.get("pooler_output")
        if pooled is None:
            raise InputError(f"{name} gives no single vector for a picture. Choose another encoder.")
        return torch.flatten(pooled, 1)

    return Pretrained(model, embed, (preset and preset.transform) or _transform_of(folder))


def _transform_of(folder: Path) -> Transform:
    """Read the image processor's settings, and check the result against what the processor really does."""
    processor: Any = transformers.AutoImageProcessor.from_pretrained(folder, **LOCAL_DATA_ONLY)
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
