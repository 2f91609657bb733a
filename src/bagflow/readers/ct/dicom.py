"""From a heap of DICOM files to one series on a regular grid."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import SampleError
from bagflow.readers.ct.dicom_frames import Frame, frames_of, read_dataset
from bagflow.readers.ct.volume import AIR_HU, Plane, Volume, choose_series

Stack = list[Frame]

SAME_POSITION_MM = 0.01
GAP_TOLERANCE = 0.25
"""As a share of the usual gap. Positions rounded to 0.1 mm make 0.625 mm slices 0.6 or 0.7 mm apart."""


def open_dicom(files: list[Path], series: str | None, skip_missing: bool) -> Volume:
    """z counts slices along their normal, from the lowest position, as in ITK and 3D Slicer."""
    contents = [frames_of(file) for file in files]
    frames = [frame for content in contents if not isinstance(content, str) for frame in content]
    if not frames:
        kinds = ", ".join(sorted({str(content) for content in contents}))
        raise SampleError(f"There are no CT slices here, only {kinds} files. Give a CT series.")
    stack = choose_series(_named(_stacks(frames)), series, _describe, _aliases)
    stack = [stack[index] for index in np.argsort(_heights_mm(stack))]
    slots = _slots(_heights_mm(stack), skip_missing)
    first, last = stack[0], stack[-1]

    affine = np.eye(4)
    affine[:3, :2] = np.reshape(first.directions, (2, 3)).T * first.pixel_mm
    affine[:3, 3] = first.position_mm
    # From the positions, not the normal: a tilted gantry shears the stack.
    span_mm = np.subtract(last.position_mm, first.position_mm)
    affine[:3, 2] = span_mm / slots[-1] if slots[-1] else _normal(first) * first.thickness_mm

    def load() -> Callable[[int], Plane]:
        at = dict(zip(slots, stack, strict=True))
        multi_frame = {frame.path for frame in stack if frame.index}
        held = {path: read_dataset(path, pixels=True) for path in multi_frame}

        def plane(z: int) -> Plane:
            if z not in at:
                return np.full(first.size[::-1], AIR_HU, np.float32)
            return at[z].hounsfield(held.get(at[z].path) or read_dataset(at[z].path, pixels=True))

        return plane

    n_empty = slots[-1] + 1 - len(stack)
    concerns = (f"The series has gaps: {n_empty} slice positions are empty.",) if n_empty else ()
    return Volume((*first.size, slots[-1] + 1), affine, load, "pydicom", first.scanner, concerns=concerns)


def _stacks(frames: Stack) -> list[Stack]:
    """Frames that share a series and a geometry, and an acquisition if the series covers the body twice."""
    stacks = []
    for series in _grouped(frames, lambda frame: frame.series_uid):
        alike: list[Stack] = []
        for frame in series:
            if stack := next((stack for stack in alike if _same_geometry(stack[0], frame)), None):
                stack.append(frame)
            else:
                alike.append([frame])
        longest = max(alike, key=len)
        for stack in alike:
            if len(stack) == 1 < len(longest) and abs(_normal(stack[0]) @ _normal(longest[0])) < 0.9:
                continue  # a scout that is filed with the series, and not marked as one
            repeated = (np.diff(np.sort(_heights_mm(stack))) < SAME_POSITION_MM).sum() >= len(stack) / 4
            stacks += _grouped(stack, lambda frame: frame.acquisition) if repeated else [stack]
    # A series of one picture beside a real scan is a protocol page or a bolus tracker.
    return [stack for stack in stacks if len(stack) > 1] or stacks


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[Stack]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _same_geometry(a: Frame, b: Frame) -> bool:
    pairs = zip(a.directions + a.pixel_mm, b.directions + b.pixel_mm, strict=True)
    return a.size == b.size and all(abs(x - y) < 1e-3 for x, y in pairs)


def _named(stacks: list[Stack]) -> dict[str, Stack]:
    """By series number. Those that share one are 3_1, 3_2..., which no spreadsheet takes for a date."""
    stacks = sorted(
        stacks, key=lambda s: (int(s[0].series_number), s[0].series_uid, s[0].acquisition, len(s))
    )
    totals = Counter(stack[0].series_number for stack in stacks)
    seen: Counter[str] = Counter()
    named = {}
    for stack in stacks:
        number = stack[0].series_number
        seen[number] += 1
        named[number if totals[number] == 1 else f"{number}_{seen[number]}"] = stack
    return named


def _describe(stack: Stack) -> str:
    """Without the UID or the free-text description, since the message reaches the report."""
    plane = ("sagittal", "coronal", "axial")[np.abs(_normal(stack[0])).argmax()]
    return f"{len(stack)} {plane} slices, {stack[0].thickness_mm:g} mm thick"


def _aliases(stack: Stack) -> tuple[str, str]:
    return stack[0].series_uid, stack[0].description


def _normal(frame: Frame) -> NDArray[np.float64]:
    return np.asarray(np.cross(frame.directions[:3], frame.directions[3:]), np.float64)


def _heights_mm(stack: Stack) -> NDArray[np.float64]:
    return np.asarray(np.dot([frame.position_mm for frame in stack], _normal(stack[0])))


def _slots(heights_mm: NDArray[np.float64], skip_missing: bool) -> list[int]:
    """Each slice's z on a regular grid. Every gap is checked, not just the mean."""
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
    if not skip_missing:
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
