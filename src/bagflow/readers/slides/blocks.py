"""Assembling blocks of instances, so that only the stored tiles under them are decoded, once each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from bagflow.readers.base import Block, Positions
from bagflow.readers.slides.grid import Gap, Grid, Tile


@dataclass(slots=True)
class _SharedTile:
    """A tile that straddles blocks, kept until the last of them has taken it."""

    uses: int
    tile: Tile | None = None
    lock: Lock = field(default_factory=Lock)


class _TileCache:
    """Decodes each stored tile once, however many blocks use it."""

    def __init__(self, grid: Grid) -> None:
        self._read = grid.read
        self._shared: dict[tuple[int, int], _SharedTile] = {}
        self.uses = np.zeros((grid.rows, grid.columns), np.int32)

    def take(self, column: int, row: int, uses: int) -> Tile:
        if uses == 1:
            return self._read(column, row)
        shared = self._shared.setdefault((column, row), _SharedTile(uses))
        with shared.lock:
            if shared.tile is None:
                shared.tile = self._read(column, row)
            shared.uses -= 1
            if not shared.uses:
                del self._shared[column, row]
            return shared.tile


class Blocks:
    """Reads a slide's bag. Consecutive instances within one square of `block_stride` form a block."""

    def __init__(self, grid: Grid, coords: Positions, extent: float, block_stride: int, decoder: str) -> None:
        self.decoder = decoder
        self._grid = grid
        self._side = min(round(extent / grid.downsample), grid.width, grid.height)
        starts = np.flatnonzero(np.diff(coords // block_stride, axis=0).any(axis=1)) + 1
        self._groups = np.split(coords, starts) if len(coords) else []

    def reads(self) -> Iterator[Callable[[], Block]]:
        tiles = _TileCache(self._grid)
        for coords in self._groups:
            tiles.uses[self._touched(self._corners(coords))] += 1
        return (partial(self._assemble, coords, tiles) for coords in self._groups)

    def _corners(self, coords: Positions) -> Positions:
        # A level whose size was rounded down may end a fraction of a pixel before the last instance.
        last = self._grid.width - self._side, self._grid.height - self._side
        return np.minimum(np.rint(coords / self._grid.downsample).astype(np.int64), last)

    def _spans(self, corners: Positions) -> tuple[Positions, Positions]:
        """Return each instance's first and last stored tile, as a column and a row."""
        tile = self._grid.tile_width, self._grid.tile_height
        return corners // tile, (corners + self._side - 1) // tile

    def _touched(self, corners: Positions) -> tuple[Positions, Positions]:
        """Return the rows and columns of the stored tiles under any instance."""
        first, last = self._spans(corners)

        def under(axis: int) -> NDArray[np.bool_]:
            places = np.arange(first[:, axis].min(), last[:, axis].max() + 1)
            return np.asarray((first[:, [axis]] <= places) & (places <= last[:, [axis]]))

        rows, columns = np.nonzero(under(1).T @ under(0))
        return rows + first[:, 1].min(), columns + first[:, 0].min()

    def _assemble(self, coords: Positions, tiles: _TileCache) -> Block:
        corners = self._corners(coords)
        left, top = corners.min(axis=0).tolist()
        right, bottom = (corners.max(axis=0) + self._side).tolist()
        canvas = np.zeros((bottom - top, right - left, 3), np.uint8)
        readable = np.ones(len(coords), bool)
        rows, columns = self._touched(corners)
        uses = tiles.uses[rows, columns]
        for column, row, count in zip(columns.tolist(), rows.tolist(), uses.tolist(), strict=True):
            tile = tiles.take(column, row, count)
            self._grid.paste(tile, column, row, canvas, left, top)
            if tile is Gap.CORRUPT:
                first, last = self._spans(corners)
                readable &= ((first > (column, row)) | (last < (column, row))).any(axis=1)
        return Block(canvas, corners[readable] - (left, top), self._side, coords[readable])
