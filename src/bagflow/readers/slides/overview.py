"""A small picture of the whole canvas, from the slide's own pixels, built a tile at a time."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import SampleError
from bagflow.readers.base import Pixels
from bagflow.readers.slides.grid import WHITE, Gap, Grid, reduced
from bagflow.readers.slides.pyramid import Level, Slide

MAX_SIDE_PX = 2048
_LEAST_SIDE_PX = 512
_PX_TO_A_TILE = 64


@dataclass(frozen=True)
class Overview:
    pixels: Pixels
    downsample: float
    corrupt: NDArray[np.bool_]
    """Where no level could be decoded. It is white in `pixels`."""
    unscanned: NDArray[np.bool_]
    """Where the finest level has no tile, whatever a reduced one shows. It is white too."""


def read_overview(slide: Slide, tile_extent: int) -> Overview:
    """Read the whole canvas at about 64 px to a tile's side, within the limits on an overview's size."""
    longest = max(slide.size)
    wanted = max(1, longest / MAX_SIDE_PX, min(tile_extent / _PX_TO_A_TILE, longest / _LEAST_SIDE_PX))
    grid = slide.grid(wanted * sqrt(2), sharp=False)
    if max(grid.width, grid.height) > MAX_SIDE_PX:
        grid = slide.grid(grid.downsample * 2, sharp=False)
    grid = reduced(grid, -(-max(grid.width, grid.height) // MAX_SIDE_PX))
    pixels = np.full((grid.height, grid.width, 3), WHITE, np.uint8)
    corrupt = np.zeros((grid.height, grid.width), bool)
    for row, column in np.ndindex(grid.rows, grid.columns):
        tile = grid.read(column, row)
        grid.paste(tile, column, row, pixels, 0, 0)
        if tile is Gap.CORRUPT:
            x, y, width, height = grid.box(column, row)
            corrupt[y : y + height, x : x + width] = True
    unscanned = _unscanned(slide.levels[0], grid)
    pixels[unscanned] = WHITE
    _refuse_swapped_colours(pixels)
    return Overview(pixels, grid.downsample, corrupt, unscanned)


def _unscanned(finest: Level, overview: Grid) -> NDArray[np.bool_]:
    if finest.absent is None:
        return np.zeros((overview.height, overview.width), bool)
    rows = np.arange(overview.height) * overview.downsample // finest.stored.tile_height
    columns = np.arange(overview.width) * overview.downsample // finest.stored.tile_width
    return finest.absent.take(rows.astype(int), 0, mode="clip").take(columns.astype(int), 1, mode="clip")


def _refuse_swapped_colours(pixels: Pixels) -> None:
    """Refuse a wrong colour tag, under which glass decodes to one of two colours that no stain has."""
    red, green, blue = pixels[::4, ::4].reshape(-1, 3).T.astype(np.int16)
    ycbcr_as_rgb = (red > 200) & (abs(green - 128) <= 4) & (abs(blue - 128) <= 4)
    rgb_as_ycbcr = (red == 255) & (abs(green - 123) <= 12) & (blue == 255)
    if (ycbcr_as_rgb | rgb_as_ycbcr).mean() > 0.1:
        raise SampleError(
            "Its glass decodes to salmon or magenta, so the file names the wrong colour space. "
            "Use the scanner's original file, or convert it again."
        )
