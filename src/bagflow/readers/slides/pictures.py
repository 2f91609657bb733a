"""A plain picture as a slide of one tile."""

from pathlib import Path

import numpy as np
import simplejpeg
from PIL import BmpImagePlugin, Image, Jpeg2KImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ImageFile import ImageFile

from bagflow.errors import SampleError
from bagflow.readers.slides.errors import NOT_RGB, UnsupportedError
from bagflow.readers.slides.grid import Tile, on_white, tiled
from bagflow.readers.slides.limits import MAX_PIXELS_AT_ONCE
from bagflow.readers.slides.pyramid import Level, Slide

# Image.open would apply Pillow's own, lower limit on pixels.
_BY_SIGNATURE: dict[tuple[int, bytes], type[ImageFile]] = {
    (0, b"\x89PNG"): PngImagePlugin.PngImageFile,
    (0, b"\xff\xd8"): JpegImagePlugin.JpegImageFile,
    (0, b"BM"): BmpImagePlugin.BmpImageFile,
    (8, b"WEBP"): WebPImagePlugin.WebPImageFile,
    (4, b"jP  "): Jpeg2KImagePlugin.Jpeg2KImageFile,
    (0, b"\xff\x4f\xff\x51"): Jpeg2KImagePlugin.Jpeg2KImageFile,
}


def picture_format(first_bytes: bytes) -> type[ImageFile] | None:
    found = (kind for (at, signature), kind in _BY_SIGNATURE.items() if first_bytes.startswith(signature, at))
    return next(found, None)


def picture_slide(path: Path, kind: type[ImageFile]) -> Slide:
    """Open a picture. Its resolution is a printer's, so it is never taken for a pixel size."""
    with kind(path) as header:
        size, icc_profile, mode = header.size, "icc_profile" in header.info, header.mode
    if size[0] * size[1] > MAX_PIXELS_AT_ONCE:
        raise UnsupportedError(f"At {size[0]:,} × {size[1]:,} px it is too large to decode whole.")
    if Image.getmodebase(mode) == "L":
        raise SampleError(NOT_RGB)
    jpeg = kind is JpegImagePlugin.JpegImageFile

    def decode(*_: int) -> Tile:
        if jpeg:  # Pillow would fill the damaged part with grey
            return np.asarray(simplejpeg.decode_jpeg(path.read_bytes(), strict=True))
        with kind(path) as image:
            return on_white(image)

    levels = [Level({1: tiled(size, size, 1.0, decode)})]
    return Slide(
        levels, "simplejpeg" if jpeg else "pillow", str(kind.format).lower(), icc_profile=icc_profile
    )
