"""Formats that OpenSlide or tiffslide must read, presented as grids of tiles."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from openslide import OpenSlide, OpenSlideCache, OpenSlideError

from bagflow.errors import SampleError
from bagflow.readers.slides.errors import NOT_RGB
from bagflow.readers.slides.grid import WHITE, Tile, on_white, tiled
from bagflow.readers.slides.pyramid import Level, Size, Slide, level_downsample

_TILE_PX = 512
_CACHE_BYTES = 128 << 20  # holds a block's worth of NDPI's long, thin tiles
_FAINTLY_INTERPOLATED = 15.5  # from this downsample on, a read is at most 1/31 px off the stored grid


class _Handle:
    """An OpenSlide handle that is replaced after a failed read, since it would then fail in every thread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cache = OpenSlideCache(_CACHE_BYTES)
        self.slide = self._opened()
        self._downsamples = self.slide.level_downsamples

    def _opened(self) -> OpenSlide:
        slide = OpenSlide(self._path)
        slide.set_cache(self._cache)
        return slide

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Tile:
        downsample = self._downsamples[level]
        request = (round(x * downsample), round(y * downsample)), level, (width, height)
        try:
            return on_white(self.slide.read_region(*request))
        except OpenSlideError:
            self.slide = self._opened()
        # The failure may have been another thread's. Only a handle of its own tells of this tile.
        with self._opened() as private:
            return on_white(private.read_region(*request))


def openslide_slide(path: Path, closing: ExitStack) -> Slide:
    handle = _Handle(path)
    closing.callback(lambda: handle.slide.close())
    slide, levels = handle.slide, []
    properties = dict(slide.properties)
    for index, (size, claimed) in enumerate(
        zip(slide.level_dimensions, slide.level_downsamples, strict=True)
    ):
        stored = (
            int(properties.get(f"openslide.level[{index}].tile-{side}", 0)) for side in ("width", "height")
        )
        width, height = (side if 128 <= side <= 1024 and side % 16 == 0 else _TILE_PX for side in stored)
        downsample = level_downsample(slide.dimensions, size, claimed) or claimed
        grid = tiled(size, (width, height), downsample, partial(handle.read, index))
        # OpenSlide takes whole level-0 positions, which fall between the pixels of a level of 4.0003.
        levels.append(Level({1: grid}, sharp=claimed.is_integer() or claimed > _FAINTLY_INTERPOLATED))
    return _described(levels, "openslide", properties)


def tiffslide_slide(path: Path, closing: ExitStack) -> Slide:
    from tiffslide import TiffSlide  # slow to import, and seldom needed

    class OnLevelGrid(TiffSlide):
        def _read_region_loc_transform(self, location: Size, level: int) -> Size:
            return location

    slide = closing.enter_context(OnLevelGrid(closing.enter_context(path.open("rb"))))
    corner = slide.read_region((0, 0), 0, (1, 1), as_array=True)
    if corner.shape != (1, 1, 3) or corner.dtype != np.uint8:
        raise SampleError(NOT_RGB)

    def read(level: int, x: int, y: int, width: int, height: int) -> Tile:
        pixels = slide.read_region((x, y), level, (width, height), as_array=True).astype(np.uint8)
        if "tiffslide.series-composition" in slide.properties:  # between scans on one canvas it gives black
            pixels[~pixels.any(axis=2)] = WHITE
        return pixels

    levels = []
    for index, size in enumerate(slide.level_dimensions):
        if downsample := level_downsample(slide.dimensions, size):
            levels.append(Level({1: tiled(size, (_TILE_PX, _TILE_PX), downsample, partial(read, index))}))
    return _described(levels, "tiffslide", slide.properties)


def _described(levels: list[Level], library: str, properties: Mapping[str, Any]) -> Slide:
    """Make a slide of the properties, which both libraries name alike, each under its own prefix."""
    mpp_x, mpp_y = (float(properties.get(f"{library}.mpp-{axis}") or 0) for axis in "xy")
    x, y, width, height = (
        int(properties.get(f"{library}.bounds-{name}") or 0) for name in ("x", "y", "width", "height")
    )
    return Slide(
        levels,
        decoder=library,
        scanner=properties.get(f"{library}.vendor") or "generic-tiff",
        mpp=(mpp_x, mpp_y) if mpp_x and mpp_y else None,
        icc_profile=f"{library}.icc-size" in properties,
        bounds=(x, y, width, height) if width and height else None,
    )
