"""Encoders that have a short name. Each is built and fed as its publisher's instructions say."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from bagflow.features.encoders.transform import Transform

RESNETS = {"resnet50": 3, "resnet50_full": 4}
"""The names that use the default weights, and how many of the network's stages each one runs."""

Precision = Literal["float16", "bfloat16", "float32"]


@dataclass(frozen=True)
class Preset:
    repository: str
    million_weights: int
    architecture: str | None = None
    """timm's name for the network. Without one, the repository's config.json describes it."""
    arguments: dict[str, Any] = field(default_factory=dict)
    swiglu: bool = False
    transform: Transform | None = None
    """Without one, the repository's own files describe the input."""
    with_patch_mean: bool = False
    """Whether the mean of the patch tokens follows the class token."""
    precision: Precision = "float16"
    """The lowest precision that `precision: auto` tries."""

    @property
    def needs_recipe(self) -> bool:
        """Whether the repository's files alone would not give these features."""
        return bool(self.architecture or self.swiglu or self.transform)


_VIT = {"img_size": 224, "init_values": 1e-5}
_UNI2 = {"depth": 24, "num_heads": 24, "embed_dim": 1536, "mlp_ratio": 2.66667 * 2, "no_embed_class": True}
_VIRCHOW = Preset(
    "paige-ai/Virchow",
    631,
    "vit_huge_patch14_224",
    _VIT | {"mlp_ratio": 5.3375, "global_pool": ""},
    swiglu=True,
    transform=Transform(interpolation="bicubic"),
    with_patch_mean=True,
)
_H_OPTIMUS = Preset(
    "bioptimus/H-optimus-0",
    1135,
    "vit_giant_patch14_reg4_dinov2",
    _VIT | {"global_pool": "token"},
    transform=Transform(mean=(0.707223, 0.578729, 0.703617), std=(0.211883, 0.230117, 0.177517)),
)

PRESETS = {
    # UNI is reported to overflow in float16. UNI2-h and the Phikons have the precisions that TRIDENT uses.
    "uni": Preset(
        "MahmoodLab/UNI", 303, "vit_large_patch16_224", _VIT, transform=Transform(), precision="bfloat16"
    ),
    "uni2": Preset(
        "MahmoodLab/UNI2-h",
        681,
        "vit_giant_patch14_224",
        _VIT | _UNI2 | {"reg_tokens": 8},
        swiglu=True,
        transform=Transform(),
        precision="bfloat16",
    ),
    "virchow": _VIRCHOW,
    "virchow2": replace(
        _VIRCHOW, repository="paige-ai/Virchow2", arguments=_VIRCHOW.arguments | {"reg_tokens": 4}
    ),
    "h-optimus-0": _H_OPTIMUS,
    "h-optimus-1": replace(_H_OPTIMUS, repository="bioptimus/H-optimus-1"),
    "h0-mini": Preset("bioptimus/H0-mini", 86, swiglu=True),
    "midnight": Preset(
        "kaiko-ai/midnight", 1136, transform=Transform(mean=(0.5,) * 3, std=(0.5,) * 3), with_patch_mean=True
    ),
    "prov-gigapath": Preset(
        "prov-gigapath/prov-gigapath",
        1135,
        "vit_giant_patch14_dinov2",
        _VIT | {"patch_size": 16},
        transform=Transform(resized_px=256, offset_px=16, interpolation="bicubic"),
    ),
    "phikon": Preset("owkin/phikon", 86, precision="float32"),
    "phikon-v2": Preset("owkin/phikon-v2", 303, precision="float32"),
}


def canonical(name: str) -> str:
    """Return the one name of an encoder that has several spellings. An `@revision` is kept."""
    name = name.strip().removeprefix("hf-hub:").removeprefix("hf_hub:")
    model, at, revision = name.partition("@")
    short = _short_name(model)
    if at and "/" in model and not (short in PRESETS and PRESETS[short].needs_recipe):
        return name  # stores of a pinned repository are keyed by this spelling
    return short + at + revision


def preset_of(name: str) -> Preset | None:
    """Return the preset that a name means, whether or not it is pinned to a revision."""
    return PRESETS.get(_short_name(name.partition("@")[0]))


def _short_name(name: str) -> str:
    spellings = {short: short for short in RESNETS}
    for short, preset in PRESETS.items():
        spellings |= dict.fromkeys((short, preset.repository, preset.repository.split("/")[1]), short)
    known = {_folded(spelling): short for spelling, short in spellings.items()}
    return known.get(_folded(name), name)


def _folded(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
