"""Reading any rectangle of an open slide at any scale, for display."""

from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from math import ceil, floor
from threading import Lock

import numpy as np
from PIL import Image

from bagflow.readers.base import Pixels
from bagflow.readers.slides.grid import WHITE, Gap, Grid, Tile
from bagflow.readers.slides.pyramid import Slide, power_of_two_below

CORRUPT_GREY = 128
_CACHED_PIXELS = 4096**2
"""For each scale. A slide without a pyramid is decoded once for all the views that fit in as many."""


class RegionReader:
    """Reads regions from the slide's own levels, as extraction does, so never from a label or macro image.

    Several threads may share one reader. For each scale in use it keeps `cached_pixels` of decoded tiles,
    which is 50 MB by default, or one stored tile if that is larger.

    Examples
    --------
    >>> with open_slide(ImageSource(path=Path("a.svs"))) as slide:  # doctest: +SKIP
    ...     pixels = RegionReader(slide).read_region(8192, 4096, 512, 512, downsample=4)
    """

    def __init__(self, slide: Slide, cached_pixels: int = _CACHED_PIXELS) -> None:
        self._slide, self._cached_pixels = slide, cached_pixels
        self._grids: dict[int, Grid] = {}
        whole = power_of_two_below(2 * (slide.size[0] * slide.size[1] / _CACHED_PIXELS) ** 0.5)
        self._coarsest = max(whole, ceil(slide.levels[-1].stored.downsample))

    def read_region(self, x: float, y: float, width: int, height: int, downsample: float = 1) -> Pixels:
        """Read a rectangle as RGB. What is unscanned or off the slide is white, and what is corrupt is grey.

        Parameters
        ----------
        x, y
            The top-left corner, in level-0 pixels of the whole canvas.
        width, height
            The size of the result, in its own pixels.
        downsample
            Level-0 pixels to one pixel of the result.

        Returns
        -------
        numpy.ndarray
            (height, width, 3) of uint8.
        """
        grid = self._grid(min(power_of_two_below(downsample), self._coarsest))
        result = np.full((height, width, 3), WHITE, np.uint8)
        # Only the pixels that touch the slide are read, so a view from far away costs no more than the slide.
        corner, size = np.array([x, y]), np.array([width, height])
        first = np.clip(np.floor(-corner / downsample), 0, size).astype(int)
        last = np.clip(np.ceil((self._slide.size - corner) / downsample), 0, size).astype(int)
        if (last > first).all():
            edges = (corner + np.array([first, last]) * downsample) / grid.downsample
            limit = grid.width, grid.height
            box = np.concatenate([edges[0].clip(0, np.subtract(limit, 1)), edges[1].clip(1, limit)]).tolist()
            result[first[1] : last[1], first[0] : last[0]] = _resampled(grid, box, *(last - first).tolist())
        return result

    def _grid(self, downsample: int) -> Grid:
        if downsample not in self._grids:
            # A level of 4.02 is as good as one of 4, and 16 times quicker than level 0.
            grid = self._slide.grid(downsample * 1.1, sharp=False)
            self._grids.setdefault(downsample, _cached(grid, self._cached_pixels))
        return self._grids[downsample]


def _cached(grid: Grid, pixels: int) -> Grid:
    capacity = pixels // (grid.tile_width * grid.tile_height)
    cached = lru_cache(capacity + 1)(grid.read)
    one_at_a_time = nullcontext() if capacity > 4 else Lock()  # or each thread would decode a whole PNG

    def read(column: int, row: int) -> Tile:
        with one_at_a_time:
            tile = cached(column, row)
        if tile is Gap.CORRUPT:
            _, _, width, height = grid.box(column, row)
            return np.broadcast_to(np.uint8(CORRUPT_GREY), (height, width, 3))
        return tile

    return replace(grid, read=read)


def _resampled(grid: Grid, box: list[float], width: int, height: int) -> Pixels | int:
    left, top, right, bottom = floor(box[0]), floor(box[1]), ceil(box[2]), ceil(box[3])
    pixels = grid.region(left, top, right - left, bottom - top)
    if isinstance(pixels, Gap):
        return WHITE
    if pixels.shape[:2] == (height, width):
        return pixels
    within = box[0] - left, box[1] - top, box[2] - left, box[3] - top
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BOX, within))
