"""Lay a DICOM series' slices on a regular grid, whatever the gaps between them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import SampleError

SAME_POSITION_MM = 0.01
GAP_TOLERANCE = 0.25
"""As a share of the usual gap. Positions rounded to 0.1 mm make 0.625 mm slices 0.6 or 0.7 mm apart."""


def grid_slots(heights_mm: NDArray[np.float64], allow_gaps: bool) -> list[int]:
    """Return each slice's z on a regular grid. Every gap is checked, not just the mean."""
    gaps = np.diff(heights_mm)
    if not gaps.size:
        return [0]
    if gaps.min() < SAME_POSITION_MM:
        raise SampleError(
            f"Two slices lie at the same position, {heights_mm[gaps.argmin()]:g} mm. "
            "Remove the copies or, if the series is 4D, keep one time point."
        )
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    if np.abs(gaps - usual).max() <= GAP_TOLERANCE * usual:
        slots = np.arange(len(heights_mm))
        if np.abs(np.linspace(heights_mm[0], heights_mm[-1], len(slots)) - heights_mm).max() < usual / 2:
            return list(range(len(slots)))
    if not allow_gaps:
        odd = np.abs(gaps - usual).argmax()
        raise SampleError(
            f"Slices are missing or unevenly spaced: they are {usual:g} mm apart, but {gaps[odd]:g} mm after "
            f"the one at {heights_mm[odd]:g} mm. Restore the series, or set `ct: {{missing_slices: skip}}`."
        )
    steps = np.maximum(np.rint(gaps / usual), 1)
    if np.abs(gaps - steps * usual).max() <= GAP_TOLERANCE * usual:
        return [0, *map(int, steps.cumsum())]
    travelled = heights_mm - heights_mm[0]
    n_steps = np.ceil(travelled[-1] / gaps.min() - 1e-6)
    return [int(slot) for slot in np.floor(travelled / travelled[-1] * n_steps + 0.5)]


def is_complete(heights_mm: NDArray[np.float64], numbers: Sequence[int]) -> bool:
    """Tell a series that changes its spacing, as head CT often does, from one that has lost slices.

    Its instance numbers must count up or down by one. Those may have been rewritten after a loss, so it
    must also have no lone gap that is wider than those beside it.
    """
    if set(np.diff(numbers).tolist()) not in ({1}, {-1}):
        return False
    gaps = np.pad(np.diff(heights_mm), 1)
    return not (gaps[1:-1] > (1 + GAP_TOLERANCE) * np.maximum(gaps[:-2], gaps[2:])).any()


def subsample(heights_mm: NDArray[np.float64], step_mm: float) -> list[int]:
    """Return the index of the first slice, and of each that lies `step_mm` or more past the last kept."""
    kept = [0]
    for index, height in enumerate(heights_mm[1:], 1):
        if abs(height - heights_mm[kept[-1]]) >= step_mm - SAME_POSITION_MM:
            kept.append(index)
    return kept
