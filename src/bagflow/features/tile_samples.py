"""A few tiles that stand for a whole slide."""

from dataclasses import replace

import numpy as np

from bagflow.cohort.sample import ImageSource
from bagflow.readers.base import Modality, Pixels, TileSet


def sample_tiles(modality: Modality, scan: ImageSource, tile_set: TileSet, count: int) -> list[Pixels]:
    """Read up to `count` tiles, evenly spaced through the bag. Those that cannot be decoded are left out."""
    count = min(count, len(tile_set.coords))
    rows = ((np.arange(count) + 0.5) * len(tile_set.coords) / count).astype(int)
    with modality.open(scan, replace(tile_set, coords=tile_set.coords[rows])) as reader:
        return [
            block.pixels[y : y + block.side, x : x + block.side].copy()
            for block in (read() for read in reader.reads())
            for x, y in block.corners
        ]
