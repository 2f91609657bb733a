"""Which kinds of TIFF pixel the fast reader knows, and how each becomes 8-bit RGB."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

from bagflow.readers.base import Pixels
from bagflow.readers.slides.colours import Samples, to_rgb
from bagflow.readers.slides.decoders import JPEG, JPEG2000_YCBCR

_DECODED_TO_RGB = (JPEG, JPEG2000_YCBCR, COMPRESSION.APERIO_JP2000_RGB)
"""The codecs whose decoders convert interleaved YCbCr."""


@dataclass(frozen=True)
class Colours:
    """What the finest level shows of all levels' samples, beyond their tags."""

    bits: int = 8
    rgb_despite_tags: bool = False

    def converter(self, page: Any) -> Callable[[Samples], Pixels]:
        if page.photometric == PHOTOMETRIC.PALETTE and _has_colours(page):
            palette = _palette(page)
            return lambda indices: palette.take(indices[..., 0], axis=0)
        mode = "CMYK" if page.photometric == PHOTOMETRIC.SEPARATED else "RGB"
        converted = page.compression in _DECODED_TO_RGB and page.shaped[-1] == 3
        if page.photometric == PHOTOMETRIC.YCBCR and not (converted or self.rgb_despite_tags):
            mode = "YCbCr"
        return partial(to_rgb, bits=self.bits, mode=mode)


def is_colour(pages: Sequence[Any]) -> bool:
    """Tell whether these pages, one of colour or three of one channel each, hold 8 to 16 bits of colour."""
    page = pages[0].keyframe
    if page.photometric == PHOTOMETRIC.PALETTE and len(pages) == 1:
        return _has_colours(page)
    if page.dtype not in (np.uint8, np.uint16) or page.bitspersample not in range(8, 17):
        return False
    if len(pages) > 1:
        return len(pages) == 3 and page.samplesperpixel == 1
    samples = {
        PHOTOMETRIC.RGB: (3, 4),
        PHOTOMETRIC.YCBCR: (3,),
        PHOTOMETRIC.MINISBLACK: (3,),
        PHOTOMETRIC.SEPARATED: (4,),
    }
    return page.samplesperpixel in samples.get(page.photometric, ())


def is_plain(pages: Sequence[Any]) -> bool:
    """Tell whether the fast reader can decode these pages."""
    page = pages[0].keyframe
    if not is_colour(pages) or page.imagedepth != 1:
        return False
    if page.compression not in TIFF.DECOMPRESSORS or page.compression == COMPRESSION.OJPEG:
        return False
    if page.compression == JPEG:
        return bool(len(pages) * page.samplesperpixel == 3)
    return bool(page.compression in _DECODED_TO_RGB or not page.is_subsampled)


def has_doubtful_tags(page: Any) -> bool:
    """Tell whether the tags mean YCbCr to some programs and RGB to others.

    Bio-Formats, and so QuPath, writes RGB under Aperio's code for YCbCr JPEG 2000, and writes planes of red,
    green and blue JPEG under a YCbCr tag.
    """
    if page.shaped[0] == 3:
        return bool(page.photometric == PHOTOMETRIC.YCBCR)
    aperio = page.description.startswith("Aperio")
    return bool(page.compression == JPEG2000_YCBCR and page.samplesperpixel == 3 and not aperio)


def _palette(page: Any) -> Pixels:
    colours = page.colormap.T
    return np.ascontiguousarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)


def _has_colours(page: Any) -> bool:
    """Tell a palette of a picture's colours from the grey or tinted ramp that displays one channel."""
    if page.colormap is None or page.samplesperpixel != 1:
        return False
    palette = _palette(page).astype(int)
    ramp = np.outer(np.linspace(0, 1, len(palette)), palette[-1])
    return bool(np.ptp(palette, axis=1).any() and np.abs(palette - ramp).max() > 2)
