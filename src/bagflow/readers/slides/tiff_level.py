"""The fast reader: one level of a TIFF whose tiles or strips lie on a plain grid."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC

from bagflow.errors import is_the_files_fault
from bagflow.readers.slides import decoders
from bagflow.readers.slides.colours import Samples, spread
from bagflow.readers.slides.decoders import JPEG, JPEG2000_YCBCR, Decoder
from bagflow.readers.slides.grid import Gap, Grid, Tile, tiled
from bagflow.readers.slides.limits import refuse_large_pieces
from bagflow.readers.slides.pyramid import Level, Size
from bagflow.readers.slides.tiff_colours import Colours

_RAW_STRIP_ROWS = 64
_PROBES = 3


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
    """One page of colour, or three pages of one channel each."""

    def __init__(self, pages: Sequence[Any]) -> None:
        self.page = page = pages[0].keyframe
        self._planes = len(pages) * page.shaped[0]
        self._raw = not page.is_tiled and page.is_final and all(plane.is_contiguous for plane in pages)
        self._chunks = chunks = _raw_strips(pages) if self._raw else _stored_chunks(pages)
        self._columns, rows = -(-page.imagewidth // chunks.width), -(-page.imagelength // chunks.height)
        if page.parent.is_philips and not len(chunks.counts) % self._columns:  # it may lack its last rows
            rows = min(rows, len(chunks.counts) // self._columns)
        self._per_plane = self._columns * rows
        if not len(chunks.offsets) == len(chunks.counts) == self._per_plane * self._planes:
            raise ValueError("its list of tiles does not match its size")
        counts = np.fromiter(chunks.counts, np.int64, self._per_plane)
        self.present = counts.reshape(rows, self._columns) > 0
        self._fullest = np.argpartition(-counts, min(_PROBES, self._per_plane) - 1)[:_PROBES].tolist()
        self._jpeg = page.compression == JPEG and page.dtype == np.uint8

    @cached_property
    def mislabelled(self) -> bool:
        """Whether its JPEG tiles are subsampled, and so YCbCr, under an RGB tag."""
        tiles = map(self._chunks.bytes, self._fullest)
        rgb = self._jpeg and self._planes == 1 and self.page.photometric == PHOTOMETRIC.RGB
        return rgb and any(decoders.is_subsampled_jpeg(tile, self.page.jpegtables) for tile in tiles)

    def fullest_tile(self) -> bytes:
        return self._chunks.bytes(self._fullest[0])

    def samples(self) -> Iterator[Samples]:
        """Decode the fullest tiles and a few others, and leave their colours as stored."""
        decode = self._decoder(1, ycbcr=False)
        for number in {*self._fullest, *spread(np.flatnonzero(self.present).tolist())}:
            top, left = np.multiply(divmod(number, self._columns), (self._chunks.height, self._chunks.width))
            try:
                yield self._decoded(decode, number)[
                    : self.page.imagelength - top, : self.page.imagewidth - left
                ]
            except Exception as error:  # a corrupt tile is counted when the slide is read
                if not is_the_files_fault(error):
                    raise

    def level(self, size: Size, downsample: float, colours: Colours) -> Level:
        """Present it as a level of its true `size`. Philips' pages may be larger or smaller than that."""
        scalable = self._jpeg and self.page.is_tiled
        reductions = decoders.jpeg_reductions(self._chunks.width, self._chunks.height) if scalable else (1,)
        grids = {reduction: self._grid(size, downsample, colours, reduction) for reduction in reductions}

        absent = np.ones((grids[1].rows, grids[1].columns), bool)
        present = self.present[: grids[1].rows, : grids[1].columns]
        absent[: len(present), : present.shape[1]] = ~present
        fullest = (divmod(number, self._columns) for number in self._fullest)
        probes = tuple((column, row) for row, column in fullest if np.less((row, column), absent.shape).all())
        return Level(grids, absent=absent, probes=probes)

    def _decoder(self, reduction: int, ycbcr: bool) -> Decoder:
        page, chunks = self.page, self._chunks
        if self._jpeg:
            rgb = page.photometric != PHOTOMETRIC.YCBCR and not self.mislabelled
            size = chunks.width // reduction, chunks.height // reduction
            return decoders.jpeg_decoder(page.jpegtables, rgb, *size, reduction, self._planes > 1)
        if ycbcr and page.compression == JPEG2000_YCBCR and self._planes == 1:
            return decoders.decode_jpeg2000_ycbcr
        if self._raw:
            dtype = page.dtype.newbyteorder(page.parent.byteorder)
            return lambda strip, _: np.frombuffer(strip, dtype).reshape(-1, *page.shaped[3:])
        return decoders.page_decoder(page)

    def _decoded(self, decode: Decoder, number: int) -> Samples:
        if self._planes == 1:
            return decode(self._chunks.bytes(number), number)
        numbers = range(number, self._planes * self._per_plane, self._per_plane)
        return np.dstack(
            [decode(self._chunks.bytes(other), other % len(self.page.dataoffsets)) for other in numbers]
        )

    def _grid(self, size: Size, downsample: float, colours: Colours, reduction: int) -> Grid:
        decode, convert = self._decoder(reduction, not colours.rgb_despite_tags), colours.converter(self.page)
        tile_width, tile_height = self._chunks.width // reduction, self._chunks.height // reduction
        present = self.present

        def read(x: int, y: int, width: int, height: int) -> Tile:
            column, row = x // tile_width, y // tile_height
            if row >= len(present) or column >= self._columns or not present[row, column]:
                return Gap.EMPTY
            return convert(self._decoded(decode, row * self._columns + column)[:height, :width])

        reduced_size = -(-size[0] // reduction), -(-size[1] // reduction)
        return tiled(reduced_size, (tile_width, tile_height), downsample * reduction, read)


def _raw_strips(pages: Sequence[Any]) -> _Chunks:
    """Cut uncompressed planes, which are often one huge strip each, into strips that are quick to read."""
    page = pages[0].keyframe
    plane_bytes = page.nbytes // page.shaped[0]
    step = _RAW_STRIP_ROWS * plane_bytes // page.imagelength
    planes = [stored.dataoffsets[0] + i * plane_bytes for stored in pages for i in range(page.shaped[0])]
    within = range(0, plane_bytes, step)
    offsets = [plane + start for plane in planes for start in within]
    counts = [min(step, plane_bytes - start) for start in within] * len(planes)
    return _Chunks(page.parent.filehandle.fileno(), page.imagewidth, _RAW_STRIP_ROWS, offsets, counts)


def _stored_chunks(pages: Sequence[Any]) -> _Chunks:
    page = pages[0].keyframe
    width, height = page.tile[::-1] if page.is_tiled else (page.imagewidth, page.rowsperstrip)
    refuse_large_pieces((width, height), page.imagelength)
    offsets = list(chain.from_iterable(plane.dataoffsets for plane in pages))
    counts = list(chain.from_iterable(plane.databytecounts for plane in pages))
    return _Chunks(page.parent.filehandle.fileno(), width, height, offsets, counts)
