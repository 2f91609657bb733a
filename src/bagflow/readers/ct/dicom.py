"""From a heap of DICOM files to one series on a regular grid."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import SampleError
from bagflow.readers.ct.dicom_frames import Frame, frames_of, read_dataset
from bagflow.readers.ct.spacing import SAME_POSITION_MM, grid_slots, is_complete
from bagflow.readers.ct.volume import AIR_HU, Plane, Volume, decoding
from bagflow.readers.folders import Member, choose_series

Stack = list[Frame]


def open_dicom(files: list[Member], series: str | None, skip_missing: bool) -> Volume:
    """Open one series. z counts along the slices' normal from the lowest position, as in ITK and Slicer."""
    contents = [frames_of(file) for file in files]
    frames = [frame for content in contents if not isinstance(content, str) for frame in content]
    if not frames:
        kinds = ", ".join(sorted({str(content) for content in contents}))
        raise SampleError(f"There are no CT slices here, only {kinds} files. Give a CT series.")
    stacks = _named(_stacks(_without_copies(frames)))
    stack = choose_series(stacks if series else _without_reformats(stacks), series, _describe, _aliases)
    stack = [stack[index] for index in np.argsort(_heights_mm(stack))]
    heights_mm = _heights_mm(stack)
    complete = is_complete(heights_mm, [frame.instance_number for frame in stack])
    slots = grid_slots(heights_mm, skip_missing or complete)
    first, last = stack[0], stack[-1]

    affine = np.eye(4)
    affine[:3, :2] = np.reshape(first.directions, (2, 3)).T * first.pixel_mm
    affine[:3, 3] = first.position_mm
    # From the positions, not the normal: a tilted gantry shears the stack.
    span_mm = np.subtract(last.position_mm, first.position_mm)
    affine[:3, 2] = span_mm / slots[-1] if slots[-1] else _normal(first) * first.thickness_mm

    def load() -> Callable[[int], Plane]:
        multi_frame = {frame.file for frame in stack if frame.index}
        held = {file: read_dataset(file, pixels=True) for file in multi_frame}

        @lru_cache(maxsize=1)
        def decoded(index: int) -> Plane:
            frame = stack[index]
            return frame.hounsfield(held.get(frame.file) or read_dataset(frame.file, pixels=True))

        def plane(z: int) -> Plane:
            # Between the slices of a complete series lies the nearest one. A missing slice is air.
            index = round(np.interp(z, slots, range(len(slots))))
            if complete or slots[index] == z:
                return decoded(index)
            return np.full(first.size[::-1], AIR_HU, np.float32)

        return plane

    volume = Volume((*first.size, slots[-1] + 1), affine, load, "pydicom", first.scanner)
    if not (n_empty := slots[-1] + 1 - len(stack)):
        return volume
    gaps = np.diff(heights_mm)
    concern = f"The series has gaps: {n_empty} slice positions are empty."
    if complete:
        concern = f"The series is complete, but its slices lie {gaps.min():.3g} to {gaps.max():.3g} mm apart."
    return replace(volume, concerns=(concern,), heights_mm=dict(zip(slots, heights_mm.tolist(), strict=True)))


def _without_copies(frames: Stack) -> Stack:
    """Drop the files that are, byte for byte, another slice of the series."""

    def checksum(frame: Frame) -> bytes:
        with decoding(frame.file):
            return sha256(frame.file.read()).digest()

    firsts = [frame for frame in frames if not frame.index]
    copies = set()
    for alike in _grouped(firsts, lambda frame: (frame.series_uid, frame.position_mm, frame.instance_number)):
        if len(alike) > 1:
            copies |= {frame.file for same in _grouped(alike, checksum) for frame in same[1:]}
    return [frame for frame in frames if frame.file not in copies]


def _without_reformats(stacks: dict[str, Stack]) -> dict[str, Stack]:
    """Drop the coronal and sagittal views that a scanner derives, if there is an axial series."""
    if not any(_plane(stack) == "axial" for stack in stacks.values()):
        return stacks
    return {name: s for name, s in stacks.items() if _plane(s) == "axial" or not s[0].is_derived}


def _stacks(frames: Stack) -> list[Stack]:
    """Group frames by series and geometry, and by acquisition if the series covers the body twice."""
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
    """Name stacks by series number. Those that share one are 3_1, 3_2..., which no sheet makes a date."""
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
    """Describe a series without its UID or free text, since the message reaches the report."""
    return f"{len(stack)} {_plane(stack)} slices, {stack[0].thickness_mm:g} mm thick"


def _plane(stack: Stack) -> str:
    return ("sagittal", "coronal", "axial")[int(np.abs(_normal(stack[0])).argmax())]


def _aliases(stack: Stack) -> tuple[str, str]:
    return stack[0].series_uid, stack[0].description


def _normal(frame: Frame) -> NDArray[np.float64]:
    return np.asarray(np.cross(frame.directions[:3], frame.directions[3:]), np.float64)


def _heights_mm(stack: Stack) -> NDArray[np.float64]:
    return np.asarray(np.dot([frame.position_mm for frame in stack], _normal(stack[0])))
