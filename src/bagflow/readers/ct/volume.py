"""A volume as its file stores it, and the same volume as upright axial slices."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header, Nifti1Image
from nibabel.orientations import io_orientation
from numpy.typing import NDArray

from bagflow.errors import SampleError
from bagflow.readers.base import Positions
from bagflow.readers.errors import damaged, reader_errors
from bagflow.readers.folders import Member

Plane = NDArray[np.float32]

AIR_HU = -1000.0
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
MAX_VOXELS = 2**31
LONGEST_SIDE = 8192
WIDEST_MM = 3000


@dataclass(frozen=True)
class Volume:
    """What a header tells, and the means to read the pixels."""

    shape: tuple[int, int, int]
    """Voxels along x, y and z of the source."""
    affine: NDArray[np.float64]
    """From voxel x, y, z to millimetres towards the patient's left, posterior and superior (LPS)."""
    load: Callable[[], Callable[[int], Plane]]
    """Does any reading that the planes share, and returns a thread-safe reader of plane z, as (y, x)."""
    decoder: str
    scanner: str = ""
    calibrated: bool = True
    """False for pictures, whose values are grey levels from 0 to 255 and whose geometry is nominal."""
    concerns: tuple[str, ...] = ()
    nifti_header: Nifti1Header | None = None
    heights_mm: Mapping[int, float] | None = None
    """Of an unevenly spaced series: the planes z that were acquired, and where each really lies."""

    def __post_init__(self) -> None:
        check_size(self.shape)
        if not np.isfinite(self.affine).all() or abs(np.linalg.det(self.affine)) < 1e-9:
            raise SampleError("The voxel spacing or orientation is zero or missing. Export the scan again.")
        extents_mm = np.linalg.norm(self.affine[:3, :3], axis=0) * self.shape
        if self.calibrated and extents_mm.max() > WIDEST_MM:
            raise SampleError(
                f"The volume claims to be {extents_mm.max():,.0f} mm across, and the limit is {WIDEST_MM:,}. "
                "Correct its voxel spacing, which must be in millimetres."
            )


class Axial:
    """Slices from head to feet, with anterior at the top and the patient's right on the left.

    Axes are only swapped and flipped, so every format and orientation of one scan gives the same numbers.
    """

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        towards_feet = np.diag([1.0, 1.0, -1.0, 1.0]) @ volume.affine
        canonical_axes, signs = io_orientation(towards_feet).T  # type: ignore[no-untyped-call]
        self._source_axes = np.argsort(canonical_axes)
        self.slice_axis = int(self._source_axes[2])
        self._flipped = signs[self._source_axes] < 0
        self.shape = np.array(volume.shape)[self._source_axes]
        """Columns, rows and slices."""
        # Rounded, because NIfTI keeps spacing in single precision and DICOM as decimal text.
        self.spacing_mm = np.linalg.norm(volume.affine[:3, :3], axis=0)[self._source_axes].round(4)
        self.acquired: dict[int, float] | None = None
        """If not every slice was acquired: those that were, from head to feet, and their heights in mm."""
        if volume.heights_mm is not None and self.slice_axis == 2:
            order = range(self.shape[2])[:: -1 if self._flipped[2] else 1]
            self.acquired = dict(sorted((order.index(z), mm) for z, mm in volume.heights_mm.items()))

    def to_source(self, positions: Positions) -> Positions:
        """Convert (N, 3) column, row and slice to voxel x, y and z."""
        return self._flip(positions)[:, np.argsort(self._source_axes)]

    def from_source(self, coords: Positions) -> Positions:
        return self._flip(coords[:, self._source_axes])

    def upright(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """Return a (slice, row, column) view of an array indexed by the source's (z, y, x)."""
        return np.flip(voxels.T.transpose(self._source_axes), tuple(np.flatnonzero(self._flipped).tolist())).T

    def load(self) -> Callable[[int], Plane]:
        """Return a thread-safe reader of one slice. Axial DICOM is decoded only as it is asked for."""
        plane = self.volume.load()
        if self.slice_axis != 2:
            whole = self.upright(load_voxels(plane, self.volume.shape))
            return lambda index: self._without_padding(whole[index])
        order = range(self.shape[2])[:: -1 if self._flipped[2] else 1]
        return lambda index: self._without_padding(self.upright(plane(order[index])[None])[0])

    def _without_padding(self, plane: NDArray[Any]) -> Plane:
        """Turn NaN and values below air into air. They are padding, whether or not a tag says so."""
        values: Plane = np.fmax(np.ascontiguousarray(plane, np.float32), np.float32(AIR_HU))
        return values

    def _flip(self, positions: Positions) -> Positions:
        return np.where(self._flipped, self.shape - 1 - positions, positions)


def load_voxels(plane: Callable[[int], NDArray[Any]], shape: tuple[int, int, int]) -> NDArray[Any]:
    """Read all planes as (z, y, x), in two bytes a voxel. Half precision keeps whole units up to 2,048."""
    for z in range(shape[2]):
        values = plane(z)
        if values.itemsize > 2:
            values = np.clip(values, np.float32(AIR_HU), np.finfo(np.float16).max).astype(np.float16)
        if z == 0:
            voxels = np.empty(shape[::-1], values.dtype)
        voxels[z] = values
    return voxels


def nifti(voxels: NDArray[Any], affine_lps: NDArray[np.float64]) -> Any:
    """Make a nibabel image of (z, y, x) voxels. Both transforms are set, as viewers use either."""
    image: Any = Nifti1Image(voxels.T, None)  # type: ignore[no-untyped-call]
    image.header.set_xyzt_units("mm")
    image.header.set_sform(LPS_TO_RAS @ affine_lps, code="scanner")
    image.header.set_qform(LPS_TO_RAS @ affine_lps, code="scanner")
    return image


def check_size(shape: Sequence[int]) -> None:
    size = " × ".join(map(str, shape))
    if min(shape) < 1:
        raise SampleError(f"The volume is empty: {size} voxels. Export the scan again.")
    if max(shape) > LONGEST_SIDE or np.prod(shape, dtype=float) > MAX_VOXELS:
        raise SampleError(
            f"The volume has {size} voxels. The limit is {LONGEST_SIDE:,} a side and {MAX_VOXELS:,} in all: "
            "crop or resample it."
        )


def three_axes(shape: Sequence[int]) -> tuple[int, int, int]:
    """Return x, y and z. Further axes are allowed only if they hold one entry."""
    if any(length > 1 for length in shape[3:]):
        size = " × ".join(map(str, shape))
        raise SampleError(
            f"The file is 4D ({size}): it holds several time points, phases or channels. "
            "Save the one that you want as a 3D volume."
        )
    x, y, z, *_ = (*shape, 1, 1)
    return int(x), int(y), int(z)


def decoding(file: Path | Member) -> AbstractContextManager[None]:
    """Call the file damaged if a decoder fails. Its words are left out, since they can quote a header."""
    return reader_errors(lambda _: damaged(file))
