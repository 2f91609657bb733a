"""A bright-field Zeiss CZI, with all of its scenes on one canvas as OpenSlide would place them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from math import log
from pathlib import Path
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import SampleError, is_the_files_fault
from bagflow.readers.base import Pixels, Positions
from bagflow.readers.slides.colours import Samples, spread, to_rgb, used_bits
from bagflow.readers.slides.czi_file import BGR48, COMPRESSIONS, PIXEL_TYPES, CziFile, Subblock
from bagflow.readers.slides.errors import NOT_RGB, UnsupportedError, several_planes
from bagflow.readers.slides.grid import WHITE, Gap, Tile, tiled
from bagflow.readers.slides.limits import MAX_PIXELS_AT_ONCE
from bagflow.readers.slides.pyramid import Level, Slide

_TILE_PX = 1024
_CACHED_PIXELS = 80_000_000
_LOCKS = 64


def czi_slide(path: Path, closing: ExitStack) -> Slide:
    file = CziFile(closing.enter_context(path.open("rb")))
    subblocks = sorted(file.subblocks(), key=lambda subblock: subblock.order)
    _refuse_other_kinds(subblocks)
    by_level = _by_downsample(subblocks)
    fields = by_level[1]
    bits = used_bits(_samples(file, fields)) if fields[0].pixel_type == BGR48 else 8
    corners = _boxes(fields).reshape(-1, 2)
    origin = corners.min(axis=0)
    width, height = np.ptp(corners, axis=0).tolist()
    levels = []
    for downsample, members in sorted(by_level.items()):
        mosaic = _Mosaic(file, members, fields, origin, downsample, bits)
        size = max(1, width // downsample), max(1, height // downsample)
        levels.append(Level({1: tiled(size, (_TILE_PX, _TILE_PX), float(downsample), mosaic.read)}))
    return Slide(levels, "imagecodecs", "zeiss", file.mpp())


def has_deep_samples(path: Path) -> bool:
    """Tell whether its samples have 16 bits. OpenSlide keeps the top 8, even if the camera filled only 12."""
    with path.open("rb") as file:
        return any(subblock.pixel_type == BGR48 for subblock in islice(CziFile(file).subblocks(), 1))


class _Mosaic:
    """One level, painted from subblocks that lie anywhere and overlap."""

    def __init__(
        self,
        file: CziFile,
        subblocks: Sequence[Subblock],
        fields: Sequence[Subblock],
        origin: Positions,
        downsample: int,
        bits: int,
    ) -> None:
        self._file, self._subblocks, self._bits, self._reduced = file, subblocks, bits, downsample > 1
        self._boxes, self._fields = (
            np.floor((_boxes(each) - np.tile(origin, 2)) / downsample + 0.5).astype(np.int64)
            for each in (subblocks, fields)
        )
        self._scenes = np.array([field.scene for field in fields])
        largest = max(subblock.stored_width * subblock.stored_height for subblock in subblocks)
        self._cached = lru_cache(max(2, _CACHED_PIXELS // largest))(self._decode)
        self._locks = [Lock() for _ in range(_LOCKS)]  # so that two threads never decode the same subblock

    def read(self, x: int, y: int, width: int, height: int) -> Tile:
        numbers = np.flatnonzero(_overlap(self._boxes, (x, y, x + width, y + height))).tolist()
        if not numbers:
            return Gap.EMPTY
        canvas = np.full((height, width, 3), WHITE, np.uint8)
        for number in numbers:
            with self._locks[number % _LOCKS]:
                pixels, scanned = self._cached(number)
            left, top = (self._boxes[number, :2] - (x, y)).tolist()
            part = np.s_[max(-top, 0) : height - top, max(-left, 0) : width - left]
            rows, columns = pixels[part].shape[:2]
            target = canvas[max(top, 0) :, max(left, 0) :][:rows, :columns]
            np.copyto(target, pixels[part], where=True if scanned is None else scanned[part][..., None])
        return canvas

    def _decode(self, number: int) -> tuple[Pixels, NDArray[np.bool_] | None]:
        """Decode a subblock, and mark what its scene covers, since a pyramid tile may be padded in black."""
        subblock, box = self._subblocks[number], self._boxes[number]
        pixels = to_rgb(self._file.decode(subblock), self._bits)
        if not self._reduced:
            return pixels, None
        scanned = np.zeros(pixels.shape[:2], bool)
        under = self._fields[(self._scenes == subblock.scene) & _overlap(self._fields, box.tolist())]
        for left, top, right, bottom in np.maximum(under - np.tile(box[:2], 2), 0).tolist():
            scanned[top:bottom, left:right] = True
        return pixels, None if scanned.all() else scanned


def _boxes(subblocks: Sequence[Subblock]) -> Positions:
    """Return each subblock's left, top, right and bottom."""
    return np.array([(x, y, x + width, y + height) for x, y, width, height, *_ in subblocks], np.int64)


def _overlap(boxes: Positions, box: Sequence[int]) -> NDArray[np.bool_]:
    left, top, right, bottom = boxes.T
    return np.asarray((left < box[2]) & (top < box[3]) & (right > box[0]) & (bottom > box[1]))


def _refuse_other_kinds(subblocks: Sequence[Subblock]) -> None:
    if not subblocks:
        raise SampleError("This CZI holds no pixels. Give the scan's own file.")
    if any(subblock.pixel_type not in PIXEL_TYPES for subblock in subblocks):
        raise SampleError(NOT_RGB)
    indices = defaultdict(set)
    for name, index in {place for subblock in subblocks for place in subblock.plane}:
        indices[name].add(index)
    counts = {name: len(values) for name, values in indices.items() if len(values) > 1}
    if counts.keys() & set("ZT"):
        raise several_planes(counts.get("Z", 1), counts.get("T", 1))
    if counts:
        raise SampleError(
            f"This CZI has several images along its dimension {min(counts)}. "
            "Export the bright-field one from ZEN as a CZI or an OME-TIFF of its own."
        )
    if unknown := {subblock.compression for subblock in subblocks} - set(COMPRESSIONS):
        raise UnsupportedError(f"This CZI's compression, number {min(unknown)}, cannot be read.")
    for _, _, *sides, width, height in (subblock[:6] for subblock in subblocks):
        if min(*sides, width, height) < 1:
            raise ValueError("a subblock has no size")
        if width * height > MAX_PIXELS_AT_ONCE:
            raise UnsupportedError(
                f"This CZI is stored in pieces of {width:,} × {height:,} px, too large to read."
            )


def _by_downsample(subblocks: Sequence[Subblock]) -> dict[int, list[Subblock]]:
    """Group subblocks into levels. Keep those that are reduced by a whole factor, and show every scene."""
    ratios = [max(each.width, each.height) / max(each.stored_width, each.stored_height) for each in subblocks]
    factor = 3 if round(min((ratio for ratio in ratios if ratio > 1), default=2)) == 3 else 2
    levels, uneven = defaultdict(list), set()
    for subblock, ratio in zip(subblocks, ratios, strict=True):
        downsample = factor ** max(round(log(ratio, factor)), int(ratio > 1))
        levels[downsample].append(subblock)
        if abs(subblock.width / downsample - subblock.stored_width) > 2:
            uneven.add(downsample)
    if 1 not in levels or 1 in uneven:
        raise UnsupportedError("This CZI has no level of full resolution.")
    scenes = {subblock.scene for subblock in levels[1]}
    return {
        downsample: members
        for downsample, members in levels.items()
        if downsample >= 1 and downsample not in uneven and {each.scene for each in members} == scenes
    }


def _samples(file: CziFile, fields: Sequence[Subblock]) -> Iterator[Samples]:
    for field in spread(fields, 3):
        try:
            yield file.decode(field)
        except Exception as error:  # a corrupt subblock is counted when the slide is read
            if not is_the_files_fault(error):
                raise
