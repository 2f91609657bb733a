"""From a TIFF tile's stored bytes to pixels. Decoders release the GIL, and raise on damage."""

from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg
from PIL import Image

from bagflow.readers.base import Pixels

Decoder = Callable[[bytes, int], Pixels]
"""Takes a tile's bytes and its number in the page, and gives (H, W, samples)."""

JPEG, JPEG2000_YCBCR = 7, 33003
_START = b"\xff\xd8"
_ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
_TABLE_MARKERS = (0xDB, 0xC4)  # quantisation and Huffman
_CHROMA_STEP_BYTE = 46  # XRsiz of the second component, in a JPEG 2000 codestream's SIZ segment


def _segment_end(stream: bytes, start: int) -> int:
    return start + 2 + int.from_bytes(stream[start + 2 : start + 4])


def _jpeg_prefix(tables: bytes | None, rgb: bool) -> bytes:
    """The shared tables, and an Adobe marker that tells libjpeg what the TIFF says of colour."""
    prefix, start = _START + _ADOBE + (b"\0" if rgb else b"\1"), 2
    while tables and start + 4 <= len(tables):
        end = _segment_end(tables, start)
        if tables[start + 1] in _TABLE_MARKERS:  # a restart interval among them must not reach the tile
            prefix += tables[start:end]
        start = end
    return prefix


def _jpeg_body(tile: bytes) -> bytes:
    """Without the application markers, since libjpeg would believe their colour space over the TIFF's."""
    if tile[:2] != _START:
        raise ValueError("not a JPEG stream")
    start = 2
    while b"\xff\xe0" <= tile[start : start + 2] <= b"\xff\xef":
        start = _segment_end(tile, start)
    return tile[start:]


def is_subsampled_jpeg(tile: bytes, tables: bytes | None) -> bool:
    """Only chroma is ever subsampled, so such a tile is YCbCr whatever its container says."""
    try:
        header = simplejpeg.decode_jpeg_header(_jpeg_prefix(tables, rgb=False) + _jpeg_body(tile))
    except ValueError:
        return False
    return bool(header[3] in ("422", "420", "440", "411"))


def jpeg_decoder(tables: bytes | None, rgb: bool, width: int, height: int, reduction: int) -> Decoder:
    """`width` and `height` are those of the result, at 1/`reduction` of the stored size."""
    prefix = _jpeg_prefix(tables, rgb)
    scale = {"min_width": width, "min_height": height, "min_factor": reduction} if reduction > 1 else {}

    def decode(tile: bytes, _: int) -> Pixels:
        # With a buffer given, a damaged header cannot ask for gigabytes.
        buffer = np.empty(height * width * 3, np.uint8)
        pixels: Pixels = simplejpeg.decode_jpeg(
            prefix + _jpeg_body(tile), buffer=buffer, strict=True, **scale
        )
        return pixels

    return decode


def decode_jpeg2000_ycbcr(tile: bytes, _: int) -> Pixels:
    pixels: Pixels = imagecodecs.jpeg2k_decode(tile)
    if tile.startswith(b"\xff\x4f") and tile[_CHROMA_STEP_BYTE] == 1:  # imagecodecs converts subsampled ones
        return np.asarray(Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
    return pixels


def page_decoder(page: Any) -> Decoder:
    """Any other codec and predictor that tifffile knows."""
    decode, tables = page.decode, page.jpegtables
    return lambda tile, number: decode(tile, number, jpegtables=tables)[0][0]
