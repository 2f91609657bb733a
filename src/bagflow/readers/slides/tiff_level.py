"""The fast reader: one level of a TIFF whose tiles or strips lie on a plain grid."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from math import lcm
from typing import Any

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

from bagflow.errors import SampleError, is_the_files_fault
from bagflow.readers.base import Pixels
from bagflow.readers.slides import decoders
from bagflow.readers.slides.decoders import JPEG, JPEG2000_YCBCR, Decoder
from bagflow.readers.slides.errors import CONVERT
from bagflow.readers.slides.grid import Gap, Grid, Tile, on_white
from bagflow.readers.slides.limits import MAX_PIXELS_AT_ONCE
from bagflow.readers.slides.pyramid import Level, Size

_RAW_STRIP_ROWS = 64
_PROBES = 3


def is_plain(pages: Sequence[Any]) -> bool:
    """Whether these pages, one of colour or three of one channel each, are 8-bit RGB in a known codec."""
    page = pages[0].keyframe
    if page.dtype != np.uint8 or page.bitspersample != 8 or page.imagedepth != 1:
        return False
    if page.compression not in TIFF.DECOMPRESSORS or page.compression == COMPRESSION.OJPEG:
        return False
    if len(pages) > 1:
        return len(pages) == 3 and page.samplesperpixel == 1
    if page.photometric == PHOTOMETRIC.YCBCR:
        converts = page.compression in (JPEG, JPEG2000_YCBCR, COMPRESSION.APERIO_JP2000_RGB)
        return converts and page.shape[2:] == (3,)
    if page.compression == JPEG and page.samplesperpixel != 3:
        return False
    return bool(page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel in (3, 4))


@dataclass(frozen=True)
class _Chunks:
    """Where a level's tiles or strips are in the file, plane after plane."""

    descriptor: int
    width: int
    height: int
    offsets: Sequence[int]
    counts: Sequence[int]

    def bytes(self, number: int) -> bytes:
        return os.pread(self.descriptor, self.counts[number], self.offsets[number])


class TiffLevel:
    """`size` is the level's true size, which is less than its page's where that is padded."""

    def __init__(self, pages: Sequence[Any], descriptor: int, size: Size, downsample: float) -> None:
        self._page = page = pages[0].keyframe
        self._size, self._downsample = size, downsample
        self._planes = len(pages) * page.shaped[0]
        self._raw = not page.is_tiled and page.is_final and self._planes == 1
        self._chunks = chunks = _chunks(pages, descriptor, self._raw)
        self._columns = -(-page.imagewidth // chunks.width)
        self._per_plane = self._columns * -(-page.imagelength // chunks.height)
        if not len(chunks.offsets) == len(chunks.counts) == self._per_plane * self._planes:
            raise ValueError("its list of tiles does not match its size")
        self._counts = np.fromiter(chunks.counts, np.int64, self._per_plane)
        self._fullest = np.argpartition(-self._counts, min(_PROBES, self._per_plane) - 1)[:_PROBES].tolist()
        self._jpeg = page.compression == JPEG and self._planes == 1
        self.mislabelled = (
            self._jpeg
            and page.photometric == PHOTOMETRIC.RGB
            and any(decoders.is_subsampled_jpeg(chunks.bytes(i), page.jpegtables) for i in self._fullest)
        )

    def level(self) -> Level:
        scalable = (
            self._jpeg and self._page.is_tiled and self._chunks.width % 8 == self._chunks.height % 8 == 0
        )
        grids = {reduction: self._grid(reduction) for reduction in ((1, 2, 4, 8) if scalable else (1,))}

        across, down = grids[1].columns, grids[1].rows
        fullest = (divmod(number, self._columns) for number in self._fullest)
        probes = tuple((column, row) for row, column in fullest if column < across and row < down)
        return Level(
            grids, absent=self._counts.reshape(-1, self._columns)[:down, :across] == 0, probes=probes
        )

    def _decoder(self, reduction: int) -> Decoder:
        page, chunks = self._page, self._chunks
        if self._jpeg:
            rgb = page.photometric == PHOTOMETRIC.RGB and not self.mislabelled
            size = chunks.width // reduction, chunks.height // reduction
            return decoders.jpeg_decoder(page.jpegtables, rgb, *size, reduction)
        if page.compression == JPEG2000_YCBCR and self._planes == 1:
            return decoders.decode_jpeg2000_ycbcr
        if self._raw:
            return lambda strip, _: np.frombuffer(strip, np.uint8).reshape(-1, *page.shape[1:])
        return decoders.page_decoder(page)

    def _grid(self, reduction: int) -> Grid:
        chunks, columns, per_plane, planes = self._chunks, self._columns, self._per_plane, self._planes
        decode = self._decoder(reduction)

        def decoded(number: int) -> Pixels:
            if planes == 1:
                return decode(chunks.bytes(number), number)
            numbers = range(number, planes * per_plane, per_plane)
            return np.dstack([decode(chunks.bytes(other), number) for other in numbers])

        def read(column: int, row: int) -> Tile:
            number = row * columns + column
            if not chunks.counts[number]:
                return Gap.EMPTY
            _, _, width, height = grid.box(column, row)
            try:
                tile = decoded(number)[:height, :width]
            except Exception as error:
                if not is_the_files_fault(error):
                    raise
                return Gap.CORRUPT
            if tile.shape == (height, width, 4):
                return on_white(Image.fromarray(tile))
            return tile if tile.shape == (height, width, 3) else Gap.CORRUPT

        width, height = (-(-side // reduction) for side in self._size)
        tile_size = chunks.width // reduction, chunks.height // reduction
        grid = Grid(width, height, *tile_size, self._downsample * reduction, read)
        return grid


def _chunks(pages: Sequence[Any], descriptor: int, raw: bool) -> _Chunks:
    page = pages[0].keyframe
    if raw:  # often one huge strip, which can be cut anywhere
        step, start = _RAW_STRIP_ROWS * page.imagewidth * page.samplesperpixel, page.dataoffsets[0]
        starts = range(start, start + page.nbytes, step)
        counts = [min(step, starts.stop - offset) for offset in starts]
        return _Chunks(descriptor, page.imagewidth, _RAW_STRIP_ROWS, starts, counts)
    width, height = page.tile[::-1] if page.is_tiled else (page.imagewidth, page.rowsperstrip)
    # Reducing by 64 for the overview joins strips until their rows are a multiple of that.
    if width * min(lcm(height, 64), max(height, page.imagelength)) > MAX_PIXELS_AT_ONCE:
        raise SampleError(
            f"It is stored in pieces of {width:,} × {height:,} px, too large to read. {CONVERT}"
        )
    offsets = list(chain.from_iterable(plane.dataoffsets for plane in pages))
    counts = list(chain.from_iterable(plane.databytecounts for plane in pages))
    return _Chunks(descriptor, width, height, offsets, counts)
