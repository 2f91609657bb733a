"""Positions of tiles that come without their slide."""

from math import isqrt

import numpy as np

from bagflow.readers.base import Positions


def in_rows(count: int) -> Positions:
    """Return the column and row of so many tiles, laid in reading order in a square."""
    return np.column_stack(np.divmod(np.arange(count), isqrt(count - 1) + 1)[::-1])


def commonest_step(coords: Positions, least_count: int = 1) -> int | None:
    """Return the commonest step between neighbours in a row or a column, if it occurs often enough."""
    steps = []
    for points in (coords, coords[:, ::-1]):
        along, across = np.diff(points[np.lexsort(points.T)], axis=0).T
        steps.append(along[(across == 0) & (along > 0)])
    sizes, counts = np.unique(np.concatenate(steps), return_counts=True)
    return int(sizes[counts.argmax()]) if counts.max(initial=0) >= least_count else None
