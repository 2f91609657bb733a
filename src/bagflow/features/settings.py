"""The config's `encoder` section."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from bagflow.features.encoders.presets import canonical
from bagflow.utils.settings import Settings


def _encoder_name(given: str) -> str:
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w.-]+)?", name := canonical(given)):
        raise ValueError(f"`{given}` is not a model's name. A file or folder goes in `encoder.weights`")
    return name


class EncoderSettings(Settings):
    name: Annotated[str, AfterValidator(_encoder_name)] = "resnet50"
    """resnet50 (to its third stage, 1,024 values, as in CLAM and TRIDENT), resnet50_full, uni, uni2, virchow,
    virchow2, h-optimus-0, h-optimus-1, prov-gigapath, phikon, phikon-v2, or any timm or Hugging Face name."""
    weights: Path | None = None
    """A local .safetensors or .pth file, or a copy of the model's repository, in place of the download."""
    sha256: str | None = None
    """If given, weights with any other checksum are refused."""
    precision: Literal["auto", "float32", "half"] = "auto"
    """auto: float16 on a GPU, else float32, but bfloat16 for ResNet50 on a processor that has it.
    half: bfloat16 there for every encoder, which is up to three times as fast and a little less exact."""
