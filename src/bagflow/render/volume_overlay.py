"""Instance scores as a NIfTI volume that lies exactly over its scan."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bagflow.readers.base import Pixels, Positions
from bagflow.readers.ct.volume import Axial, Plane, Volume, nifti
from bagflow.utils.files import atomic_write

LEVELS = 255
GEOMETRY = (
    *("pixdim", "xyzt_units", "sform_code", "srow_x", "srow_y", "srow_z", "qform_code"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def paint(axial: Axial, positions: Positions, sides: Plane, scores: NDArray[np.float64]) -> Pixels:
    """Make a volume of the source's (z, y, x), in which each instance's voxels hold its score in 255ths."""
    voxels = np.zeros(axial.volume.shape[::-1], np.uint8)
    upright = axial.upright(voxels)
    for (column, row, index), level in zip(positions, np.rint(scores * LEVELS).astype(np.uint8), strict=True):
        left, top = np.maximum(np.ceil((column, row) - sides / 2), 0).astype(int)
        right, bottom = np.ceil((column, row) + sides / 2).astype(int)
        covered = upright[index, top:bottom, left:right]
        np.maximum(covered, level, out=covered)
    if axial.acquired:  # a slice that was not acquired repeats the nearest one that was
        acquired = np.array(list(axial.acquired))
        for index in np.setdiff1d(range(len(upright)), acquired):
            upright[index] = upright[acquired[abs(acquired - index).argmin()]]
    return voxels


def write_overlay(voxels: Pixels, volume: Volume, path: Path) -> None:
    """Write the overlay. Only a NIfTI source's geometry is copied, since its text can name the patient."""
    image = nifti(voxels, volume.affine)
    header = image.header
    if volume.nifti_header is not None:
        for name in GEOMETRY:
            header[name] = volume.nifti_header[name]
    header.set_slope_inter(1 / LEVELS, 0)
    header["cal_max"] = 1
    with atomic_write(path) as draft:
        image.to_filename(draft)
