"""A picture too large to hold, as a grid of tiles that are read one at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from math import gcd

import numpy as np
from PIL import Image

from bagflow.errors import is_the_files_fault
from bagflow.readers.base import Pixels

WHITE = 255


class Gap(Enum):
    """Why a tile has no pixels."""

    EMPTY = "never scanned"
    CORRUPT = "cannot be decoded"


Tile = Pixels | Gap


@dataclass(frozen=True)
class Grid:
    width: int
    height: int
    tile_width: int
    tile_height: int
    downsample: float
    """Level-0 pixels to one of this grid's."""
    read: Callable[[int, int], Tile]
    """The RGB tile at a column and row, cropped to the picture. Safe to call from several threads."""

    @property
    def columns(self) -> int:
        return -(-self.width // self.tile_width)

    @property
    def rows(self) -> int:
        return -(-self.height // self.tile_height)

    def box(self, column: int, row: int) -> tuple[int, int, int, int]:
        """Return a tile's x, y, width and height."""
        x, y = column * self.tile_width, row * self.tile_height
        return x, y, min(self.tile_width, self.width - x), min(self.tile_height, self.height - y)

    def paste(self, tile: Tile, column: int, row: int, canvas: Pixels, left: int, top: int) -> None:
        """Copy what falls on a canvas whose corner is at (left, top). A gap is white."""
        x, y = column * self.tile_width - left, row * self.tile_height - top
        target = canvas[max(y, 0) : y + self.tile_height, max(x, 0) : x + self.tile_width]
        if isinstance(tile, Gap):
            target[...] = WHITE
        else:
            part = tile[max(-y, 0) : len(canvas) - y, max(-x, 0) : canvas.shape[1] - x]
            target[: len(part), : part.shape[1]] = part

    def region(self, x: int, y: int, width: int, height: int) -> Tile:
        """Read any rectangle. It is corrupt if one of its tiles is, and empty if all of them are."""
        canvas = None
        for row in range(y // self.tile_height, min(-(-(y + height) // self.tile_height), self.rows)):
            for column in range(x // self.tile_width, min(-(-(x + width) // self.tile_width), self.columns)):
                tile = self.read(column, row)
                if tile is Gap.CORRUPT:
                    return tile
                if tile is not Gap.EMPTY:
                    if canvas is None:
                        canvas = np.full((height, width, 3), WHITE, np.uint8)
                    self.paste(tile, column, row, canvas, x, y)
        return Gap.EMPTY if canvas is None else canvas


def tiled(
    size: tuple[int, int], tile_size: tuple[int, int], downsample: float, read: Callable[..., Tile]
) -> Grid:
    """Make a grid of `read(x, y, width, height)`. A tile that raises, or has another shape, is corrupt."""

    def read_tile(column: int, row: int) -> Tile:
        x, y, width, height = grid.box(column, row)
        try:
            tile = read(x, y, width, height)
        except Exception as error:
            if not is_the_files_fault(error):
                raise
            return Gap.CORRUPT
        return tile if isinstance(tile, Gap) or tile.shape == (height, width, 3) else Gap.CORRUPT

    grid: Grid = Grid(*size, *tile_size, downsample, read_tile)
    return grid


def on_white(image: Image.Image) -> Pixels:
    """Convert to RGB, with transparent pixels white. They are unscanned glass, and would turn black."""
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    image = image if image.mode == "RGBA" else image.convert("RGBA")
    glass = Image.new("RGB", image.size, "white")
    glass.paste(image, mask=image)
    return np.asarray(glass)


def reduced(grid: Grid, factor: int) -> Grid:
    """Average squares of `factor` pixels. Tiles are grouped so that no square straddles two groups."""
    if factor == 1:
        return grid
    across, down = (factor // gcd(side, factor) for side in (grid.tile_width, grid.tile_height))
    width, height = across * grid.tile_width, down * grid.tile_height

    def read(column: int, row: int) -> Tile:
        x, y = column * width, row * height
        if across == down == 1:
            tile = grid.read(column, row)
        else:
            tile = grid.region(x, y, min(width, grid.width - x), min(height, grid.height - y))
        return tile if isinstance(tile, Gap) else np.asarray(Image.fromarray(tile).reduce(factor))

    size = -(-grid.width // factor), -(-grid.height // factor)
    return Grid(*size, width // factor, height // factor, grid.downsample * factor, read)
