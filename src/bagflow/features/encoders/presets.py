"""Encoders that have a short name. Each is built and fed as its publisher's instructions say."""

from dataclasses import dataclass, field, replace
from typing import Any

from bagflow.features.encoders.transform import Transform

RESNETS = {"resnet50": 3, "resnet50_full": 4}
"""The default's weights, and how many of the network's stages are run."""


@dataclass(frozen=True)
class Preset:
    repository: str
    architecture: str | None = None
    """timm's name for it. Without one, the repository's own files describe the network and its input."""
    arguments: dict[str, Any] = field(default_factory=dict)
    swiglu: bool = False
    transform: Transform = field(default_factory=Transform)
    with_patch_mean: bool = False
    """The mean of the patch tokens follows the class token."""


_VIT = {"img_size": 224, "init_values": 1e-5}
_UNI2 = {"depth": 24, "num_heads": 24, "embed_dim": 1536, "mlp_ratio": 2.66667 * 2, "no_embed_class": True}
_VIRCHOW = Preset(
    "paige-ai/Virchow",
    "vit_huge_patch14_224",
    _VIT | {"mlp_ratio": 5.3375, "global_pool": ""},
    swiglu=True,
    transform=Transform(interpolation="bicubic"),
    with_patch_mean=True,
)
_H_OPTIMUS = Preset(
    "bioptimus/H-optimus-0",
    "vit_giant_patch14_reg4_dinov2",
    _VIT | {"global_pool": "token"},
    transform=Transform(mean=(0.707223, 0.578729, 0.703617), std=(0.211883, 0.230117, 0.177517)),
)

PRESETS = {
    "uni": Preset("MahmoodLab/UNI", "vit_large_patch16_224", _VIT),
    "uni2": Preset("MahmoodLab/UNI2-h", "vit_giant_patch14_224", _VIT | _UNI2 | {"reg_tokens": 8}, True),
    "virchow": _VIRCHOW,
    "virchow2": replace(
        _VIRCHOW, repository="paige-ai/Virchow2", arguments=_VIRCHOW.arguments | {"reg_tokens": 4}
    ),
    "h-optimus-0": _H_OPTIMUS,
    "h-optimus-1": replace(_H_OPTIMUS, repository="bioptimus/H-optimus-1"),
    "prov-gigapath": Preset(
        "prov-gigapath/prov-gigapath",
        "vit_giant_patch14_dinov2",
        _VIT | {"patch_size": 16},
        transform=Transform(resized_px=256, offset_px=16, interpolation="bicubic"),
    ),
    "phikon": Preset("owkin/phikon"),
    "phikon-v2": Preset("owkin/phikon-v2"),
}


def canonical(name: str) -> str:
    """One name for one encoder. A preset's repository means the preset, since it cannot be built without."""
    name = name.strip().removeprefix("hf-hub:").removeprefix("hf_hub:")
    spellings = {short: short for short in RESNETS}
    for short, preset in PRESETS.items():
        spellings |= dict.fromkeys((short, preset.repository, preset.repository.split("/")[1]), short)
    known = {_plain(spelling): short for spelling, short in spellings.items()}
    return known.get(_plain(name), name)


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
