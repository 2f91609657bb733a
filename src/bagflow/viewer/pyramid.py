"""The Deep Zoom pyramid in which the page asks for a slide."""

from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

TILE_PX = 512

Address = tuple[int, int, int]
"""A level, a column and a row."""


@dataclass(frozen=True)
class Pyramid:
    """Level 0 is one pixel, and each next level doubles it. Tiles at the edges are smaller, not padded."""

    width: int
    height: int

    @property
    def top(self) -> int:
        """The level of full resolution."""
        return (max(self.width, self.height) - 1).bit_length()

    def downsample(self, level: int) -> int:
        return 1 << (self.top - level)

    def region(self, level: int, column: int, row: int) -> tuple[int, int, int, int, int] | None:
        """Give a tile's level-0 corner, its size in its own pixels, and its downsample, if it exists."""
        if not 0 <= level <= self.top or min(column, row) < 0:
            return None
        downsample = self.downsample(level)
        x, y = column * TILE_PX * downsample, row * TILE_PX * downsample
        if x >= self.width or y >= self.height:
            return None
        width, height = (min(ceil(left / downsample), TILE_PX) for left in (self.width - x, self.height - y))
        return x, y, width, height, downsample

    def covering(self, level: int, corners: ArrayLike, side: float) -> set[Address]:
        """Find the tiles of a level that touch any of these squares, given in level-0 pixels."""
        span, low = TILE_PX * self.downsample(level), np.reshape(corners, (-1, 2))
        ends = np.hstack([low, low + side - 1]).clip(0, [self.width - 1, self.height - 1] * 2) // span
        return {
            (level, column, row)
            for left, top, right, bottom in np.unique(ends.astype(int), axis=0).tolist()
            for column, row in product(range(left, right + 1), range(top, bottom + 1))
        }
