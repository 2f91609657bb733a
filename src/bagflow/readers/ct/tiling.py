"""Place a volume's instances on its anatomy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from bagflow.errors import SampleError
from bagflow.readers.base import TISSUE, ImageInfo, Pixels, Positions, TileSet
from bagflow.readers.ct.mask import ANYWAY, Mask, body_mask, lung_mask, pack
from bagflow.readers.ct.settings import CT, VALUES
from bagflow.readers.ct.source import side_in_voxels, windowed, windows_of
from bagflow.readers.ct.spacing import subsample
from bagflow.readers.ct.values import check_window
from bagflow.readers.ct.volume import Axial, Plane

COARSE_PX = 128
PANEL_PX = 384
MIN_PATCH_COVER = 0.1
"""Low, because the disease that matters often lies just under the pleura."""
MAX_LEFT_OUT = 0.05
FEW_SLICES = 5


def read_header(axial: Axial, settings: CT) -> ImageInfo:
    across = (
        np.ceil(axial.shape[:2] / _pitch(axial, settings)).prod() if settings.instances == "patches" else 1
    )
    n_slices = len(_thin(axial, np.arange(axial.shape[2]), settings))
    made_from = VALUES[axial.volume.calibrated]
    return ImageInfo(_mpp(axial), int(across) * n_slices, axial.volume.scanner, made_from=made_from)


def find_tiles(axial: Axial, settings: CT) -> TileSet:
    """Place the instances from head to feet, and in reading order on each slice."""
    coarse, blank = _coarse_copy(axial)
    mask, concerns = np.ones(coarse.shape, bool), [*axial.volume.concerns]
    if axial.volume.calibrated and settings.mask != "none":
        mask = body_mask(coarse)
        if settings.mask == "lungs" or (settings.mask, settings.window) == ("auto", "lung"):
            pixel_mm = axial.spacing_mm[0] * axial.shape[0] / coarse.shape[2]
            if (lungs := lung_mask(coarse, mask, pixel_mm, axial.spacing_mm[2])) is None:
                concerns.append("No aerated lung was found, so the whole body is used.")
            else:
                mask = lungs
    mask[blank] = False
    if axial.volume.calibrated and mask.any():
        concerns += check_window(coarse, settings)
    positions = _place(axial, mask, settings) if mask.any() else np.empty((0, 3), np.int64)
    if not len(positions):
        raise SampleError(f"No slice holds enough anatomy for an instance. Check the scan, {ANYWAY}.")
    overview, overview_mask = _three_planes(axial, coarse, mask, settings)
    return TileSet(
        coords=axial.to_source(positions),
        extent=settings.side_mm,
        unit="mm" if axial.volume.calibrated else "nominal mm",
        mpp=_mpp(axial),
        overview=overview,
        mask=overview_mask,
        concerns=(*concerns, *_concerns(axial, mask, positions, settings)),
        facts={
            "shape": list(axial.volume.shape),
            "affine_lps": axial.volume.affine.tolist(),
            "scanner": axial.volume.scanner,
            "preprocessing": {"source": {"values": VALUES[axial.volume.calibrated]}},
            "shown": pack(ndimage.maximum_filter(mask, (1, 3, 3))),
        },
    )


def _coarse_copy(axial: Axial) -> tuple[Plane, Mask]:
    """Reduce every slice, and mark those of one value. Damage anywhere in the scan shows up here."""
    extent_mm = axial.shape[:2] * axial.spacing_mm[:2]
    width, height = np.maximum(np.rint(extent_mm / extent_mm.max() * COARSE_PX), 1).astype(int)
    read = axial.load()
    coarse = np.empty((axial.shape[2], height, width), np.float32)
    for index in range(len(coarse)):
        coarse[index] = Image.fromarray(read(index)).resize((width, height), Image.Resampling.BOX)
    return coarse, np.asarray(np.ptp(coarse, axis=(1, 2)) < 1e-3)


def _place(axial: Axial, mask: Mask, settings: CT) -> Positions:
    """Lay one grid, centred on the anatomy, over every slice. Its centres are whole voxels."""
    slices = _thin(axial, np.flatnonzero(mask.any(axis=(1, 2))), settings)
    used = [np.flatnonzero(mask.any(axis=(0, 1))), np.flatnonzero(mask.any(axis=(0, 2)))]
    low, high = np.array([[span[0], span[-1] + 1] for span in used]).T * _voxels_per_cell(axial, mask)
    pitch = _pitch(axial, settings)
    counts = np.ceil((high - low) / pitch).astype(int) if settings.instances == "patches" else np.ones(2, int)
    first = np.floor((low + high - (counts - 1) * pitch) / 2).astype(int)
    centres = first + np.argwhere(np.ones(counts[::-1]))[:, ::-1] * pitch
    kept = np.ones((len(slices), len(centres)), bool)
    if settings.instances == "patches":
        patch_cells = (pitch / _voxels_per_cell(axial, mask)).prod()
        covers = np.column_stack([_cells_within(axial, mask, centre, settings) for centre in centres])[slices]
        kept = covers >= MIN_PATCH_COVER * np.minimum(patch_cells, covers.max(initial=0))
    which_slice, which_centre = np.nonzero(kept)
    return np.column_stack([centres[which_centre], slices[which_slice]])


def _cells_within(axial: Axial, mask: Mask, centre: Positions, settings: CT) -> NDArray[np.int64]:
    """Count the cells of the mask that an instance about `centre` would hold, on each slice."""
    half, cell = side_in_voxels(axial, settings) / 2, _voxels_per_cell(axial, mask)
    left, top = np.maximum(np.floor((centre + 0.5 - half) / cell), 0).astype(int)
    right, bottom = np.ceil((centre + 0.5 + half) / cell).astype(int)
    return np.asarray(mask[:, top:bottom, left:right].sum(axis=(1, 2)))


def _concerns(axial: Axial, mask: Mask, positions: Positions, settings: CT) -> Iterator[str]:
    is_one_picture = not axial.volume.calibrated and axial.shape[2] == 1
    if (n_slices := len(np.unique(positions[:, 2]))) < FEW_SLICES and not is_one_picture:
        yield f"Only {n_slices} slice(s) are used. For a whole DICOM series, give its folder."
    if settings.instances == "slices":
        left_out = 1 - _cells_within(axial, mask, positions[0, :2], settings).sum() / mask.sum()
        if left_out > MAX_LEFT_OUT:
            yield (
                f"{left_out:.0%} of the mask lies outside the {settings.side_mm:g} mm field of a slice. "
                "Raise `spacing` or `size` under `ct`."
            )


def _three_planes(axial: Axial, coarse: Plane, mask: Mask, settings: CT) -> tuple[Pixels, Pixels]:
    """Draw axial, coronal and sagittal cuts to one scale. The sagittal one misses the spine."""
    index, row, column = (int(np.median(along)) for along in np.nonzero(mask))
    index = min(np.flatnonzero(mask.any(axis=(1, 2))).tolist(), key=lambda used: abs(used - index))
    column -= mask.shape[2] // 8 if column > mask.shape[2] // 4 else 0
    extent_mm = axial.shape * axial.spacing_mm
    width, depth, length = np.maximum(np.rint(extent_mm / extent_mm.max() * PANEL_PX), 1).astype(int)
    cuts: list[tuple[Any, int, int]] = [
        (np.s_[index], width, depth),
        (np.s_[:, row], width, length),
        (np.s_[:, :, column], depth, length),
    ]
    overview = np.zeros((PANEL_PX, 3 * PANEL_PX, 3), np.uint8)
    marks = np.zeros(overview.shape[:2], np.uint8)
    for panel, (where, across, down) in enumerate(cuts):
        left, top = panel * PANEL_PX + (PANEL_PX - across) // 2, (PANEL_PX - down) // 2
        place = np.s_[top : top + down, left : left + across]
        values = Image.fromarray(coarse[where]).resize((across, down), Image.Resampling.BILINEAR)
        overview[place] = windowed(np.asarray(values), windows_of(axial, settings))
        marks[place] = np.asarray(Image.fromarray(mask[where]).resize((across, down))) * TISSUE
    return overview, marks


def _voxels_per_cell(axial: Axial, mask: Mask) -> NDArray[np.float64]:
    return np.asarray(axial.shape[:2] / mask.shape[:0:-1])


def _pitch(axial: Axial, settings: CT) -> Positions:
    """Return the distance between patches in voxels, rounded down so that they leave no gap."""
    return np.maximum(side_in_voxels(axial, settings), 1).astype(np.int64)


def _thin(axial: Axial, slices: Positions, settings: CT) -> Positions:
    """Keep those of these slices that were acquired, and that lie at least `step` apart."""
    if axial.acquired is None:
        stride = np.ceil(settings.step / axial.spacing_mm[2] - 1e-3) if axial.volume.calibrated else 1
        return slices[:: max(int(stride), 1)]
    slices = slices[np.isin(slices, list(axial.acquired))]
    heights_mm = np.array([axial.acquired[index] for index in slices.tolist()])
    return slices[subsample(heights_mm, settings.step)] if len(slices) else slices


def _mpp(axial: Axial) -> float | None:
    return round(float(axial.spacing_mm[0]) * 1000, 1) if axial.volume.calibrated else None
