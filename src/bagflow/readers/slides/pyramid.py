"""An open slide, whatever reads it, and the choice of its level for a scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import floor, log2

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bagflow.readers.slides.grid import Gap, Grid, Tile, reduced

Size = tuple[int, int]
Mpp = tuple[float, float] | None
"""Micrometres to a pixel, along x and y."""


@dataclass(frozen=True)
class Level:
    grids: Mapping[int, Grid]
    """The level as stored under 1, and under 2, 4 and 8 if its codec can decode at that fraction."""
    sharp: bool = True
    """False if its reader interpolates between stored pixels, which will do for an overview only."""
    absent: NDArray[np.bool_] | None = None
    """(rows, columns): the tiles that the file does not hold, where the reader can tell."""
    probes: tuple[tuple[int, int], ...] = ()
    """The tiles most likely to show tissue."""

    @property
    def stored(self) -> Grid:
        return self.grids[1]


@dataclass(frozen=True)
class Slide:
    levels: Sequence[Level]
    """Finest first."""
    decoder: str
    scanner: str
    mpp: Mpp = None
    """As the file claims."""
    icc_profile: bool = False
    bounds: tuple[int, int, int, int] | None = None
    """The scanned part's x, y, width and height, where it is not all of the canvas."""
    concerns: tuple[str, ...] = ()
    openslide_differs: bool = False
    """True where OpenSlide is known to give other pixels, so that it is no check on these."""

    @property
    def size(self) -> Size:
        return self.levels[0].stored.width, self.levels[0].stored.height

    def grid(self, max_downsample: float, sharp: bool = True) -> Grid:
        """Return the cheapest pixels that are no coarser than `max_downsample`, and within twice as fine."""
        levels = [self.levels[0]] + [
            level
            for level in self.levels[1:]
            if level.stored.downsample <= max_downsample and (level.sharp or not sharp)
        ]
        return self._grid(levels, max_downsample)

    def tiles_over_gaps(self, level: Level) -> set[tuple[int, int]]:
        """Find the level's tiles that lie over a finer level's absent ones. Aperio fills them wrongly."""
        coarse = level.stored
        found: set[tuple[int, int]] = set()
        for finer in self.levels if self.scanner == "aperio" else ():
            fine = finer.stored
            if finer.absent is not None and fine.downsample < coarse.downsample:
                scale = np.divide(
                    (fine.tile_width, fine.tile_height), (coarse.tile_width, coarse.tile_height)
                )
                for corner in product((1e-6, 1 - 1e-6), repeat=2):
                    places = (
                        (np.argwhere(finer.absent.T) + corner) * scale * fine.downsample / coarse.downsample
                    )
                    found.update(map(tuple, places.astype(int).tolist()))
        return found

    def _grid(self, levels: Sequence[Level], max_downsample: float) -> Grid:
        """Reduce the last level as far as allowed, and fill its gaps from the levels before it."""
        level = levels[-1]
        factor = power_of_two_below(max_downsample / level.stored.downsample)
        by_codec = max(fraction for fraction in level.grids if fraction <= factor)
        grid = level.grids[by_codec]
        if len(levels) > 1:
            grid = _with_gaps_filled(
                grid, self._grid(levels[:-1], grid.downsample), self.tiles_over_gaps(level)
            )
        return reduced(grid, factor // by_codec)


def power_of_two_below(value: float) -> int:
    """Round down to a power of two, but to no less than 1."""
    return 1 << max(0, floor(log2(value) + 1e-9))


def level_downsample(base: Size, size: Size, claimed: float | None = None) -> float | None:
    """Return how much a level is reduced, or None if its shape shows that it is some other picture.

    Scanners reduce by whole factors and round the size, so 4,099 px over 1,024 px means 4, not 4.003.
    """
    longer = int(base[1] > base[0])
    ratio = claimed or base[longer] / size[longer]
    for downsample in (2.0 ** round(log2(ratio)), float(max(1, round(ratio))), ratio):
        if all(abs(full / downsample - side) < 1.5 for full, side in zip(base, size, strict=True)):
            return downsample
    return claimed


def _with_gaps_filled(grid: Grid, finer: Grid, to_rebuild: set[tuple[int, int]]) -> Grid:
    scale = grid.downsample / finer.downsample

    def read(column: int, row: int) -> Tile:
        if (column, row) not in to_rebuild and not isinstance(tile := grid.read(column, row), Gap):
            return tile
        box = grid.box(column, row)
        tile = finer.region(*(round(value * scale) for value in box))
        if isinstance(tile, Gap):
            return tile
        return np.asarray(Image.fromarray(tile).resize(box[2:], Image.Resampling.BOX))

    return replace(grid, read=read)
