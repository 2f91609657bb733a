"""From a tile's stored bytes to pixels. Decoders release the GIL, and raise on damage."""

from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg

from bagflow.readers.base import Pixels
from bagflow.readers.slides.colours import to_rgb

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
    """Join the shared tables and an Adobe marker that tells libjpeg what the TIFF says of colour."""
    prefix, start = _START + _ADOBE + (b"\0" if rgb else b"\1"), 2
    while tables and start + 4 <= len(tables):
        end = _segment_end(tables, start)
        if tables[start + 1] in _TABLE_MARKERS:  # a restart interval among them must not reach the tile
            prefix += tables[start:end]
        start = end
    return prefix


def _jpeg_body(tile: bytes) -> bytes:
    """Drop the application markers, since libjpeg would believe their colour space over the TIFF's."""
    if tile[:2] != _START:
        raise ValueError("not a JPEG stream")
    start = 2
    while b"\xff\xe0" <= tile[start : start + 2] <= b"\xff\xef":
        start = _segment_end(tile, start)
    return tile[start:]


def is_subsampled_jpeg(tile: bytes, tables: bytes | None) -> bool:
    """Tell whether a tile is subsampled. Only chroma ever is, so it is then YCbCr whatever its tags say."""
    try:
        header = simplejpeg.decode_jpeg_header(_jpeg_prefix(tables, rgb=False) + _jpeg_body(tile))
    except ValueError:
        return False
    return bool(header[3] in ("422", "420", "440", "411"))


def jpeg_reductions(width: int, height: int) -> tuple[int, ...]:
    """List the fractions of their size at which JPEG tiles of this size can be decoded."""
    return (1, 2, 4, 8) if width % 8 == height % 8 == 0 else (1,)


def jpeg_decoder(
    tables: bytes | None, rgb: bool, width: int, height: int, reduction: int, grey: bool = False
) -> Decoder:
    """Make a strict decoder. `width` and `height` are the result's, at 1/`reduction` of the stored size."""
    prefix = _jpeg_prefix(tables, rgb)
    scale = {"min_width": width, "min_height": height, "min_factor": reduction} if reduction > 1 else {}

    def decode(tile: bytes, _: int) -> Pixels:
        # With a buffer given, a damaged header cannot ask for gigabytes.
        buffer = np.empty(height * width * (1 if grey else 3), np.uint8)
        pixels: Pixels = simplejpeg.decode_jpeg(
            prefix + _jpeg_body(tile), "GRAY" if grey else "RGB", buffer=buffer, strict=True, **scale
        )
        return pixels

    return decode


def is_unconverted_jpeg2000(tile: bytes) -> bool:
    """Tell whether imagecodecs returns the samples as stored. It converts subsampled or boxed YCbCr."""
    return tile.startswith(b"\xff\x4f") and tile[_CHROMA_STEP_BYTE : _CHROMA_STEP_BYTE + 1] == b"\1"


def decode_jpeg2000_ycbcr(tile: bytes, _: int) -> Pixels:
    pixels: Pixels = imagecodecs.jpeg2k_decode(tile)
    return to_rgb(pixels, mode="YCbCr") if is_unconverted_jpeg2000(tile) else pixels


def page_decoder(page: Any) -> Decoder:
    """Make a decoder for any other codec and predictor that tifffile knows."""
    decode, tables = page.decode, page.jpegtables
    return lambda tile, number: decode(tile, number, jpegtables=tables)[0][0]
