"""The config's `encoder` section."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator

from bagflow.features.encoders.presets import canonical
from bagflow.utils.settings import Settings

STAIN_TARGETS: dict[str, dict[str, list[float]]] = {
    "macenko": {
        "haematoxylin": [0.5626, 0.7201, 0.4062],
        "eosin": [0.2159, 0.8012, 0.5581],
        "maxima": [1.9705, 1.0308],
    },
    "reinhard": {"mean": [12.43, -0.114, 0.0529], "deviation": [0.925, 0.121, 0.0318]},
}
"""What every slide is made to look like. docs/encoders.md says where the numbers come from."""


def _encoder_name(given: str) -> str:
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w.-]+)?", name := canonical(given)):
        raise ValueError(f"`{given}` is not a model's name. A file or folder goes in `encoder.weights`")
    return name


def _stain_method(given: object) -> object:
    """YAML reads `off`, `no` and an empty value as false or null."""
    return given.strip().lower() if isinstance(given, str) else given or "none"


class EncoderSettings(Settings):
    name: Annotated[str, AfterValidator(_encoder_name)] = "resnet50"
    """resnet50 (to its third stage, 1,024 values, as in CLAM and TRIDENT), resnet50_full, uni, uni2, virchow,
    virchow2, h-optimus-0, h-optimus-1, h0-mini, midnight, prov-gigapath, phikon, phikon-v2, or any timm or
    Hugging Face name."""
    weights: Path | None = None
    """A local .safetensors or .pth file, or a copy of the model's repository, in place of the download."""
    sha256: str | None = None
    """If given, weights with any other checksum are refused."""
    precision: Literal["auto", "float32", "half"] = "auto"
    """auto: the fastest precision that agrees with float32 on the job's first tiles.
    half: 16 bits even where the features differ a little more, down to a cosine of 0.99."""
    stain: Annotated[Literal["none", "macenko", "reinhard"], BeforeValidator(_stain_method)] = "none"
    """Stain normalisation, fitted once for each slide. macenko is for H&E only."""

    @property
    def stain_identity(self) -> dict[str, object]:
        """What a store and a model record of the stain normalisation. It is empty when that is off."""
        if self.stain == "none":
            return {}
        return {"stain": {"method": self.stain, "target": STAIN_TARGETS[self.stain]}}

    def as_recorded(self, identity: Mapping[str, Any]) -> Self:
        """Return these settings with the name, checksum and stain normalisation that a model recorded."""
        stain = identity.get("stain", {}).get("method")
        recorded = {"name": identity["name"], "sha256": identity["weights_sha256"], "stain": stain}
        return self.model_validate(self.model_dump() | recorded)
