"""Where the anatomy is, found on a coarse copy of the upright volume."""

import zlib
from base64 import b64decode, b64encode
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from bagflow.errors import SampleError
from bagflow.readers.ct.values import TISSUE_HU, are_hounsfield_units, own_window
from bagflow.readers.ct.volume import Plane

Mask = NDArray[np.bool_]

LUNG_HU = -950
BONE_HU = 150
MIN_PART = 0.05
AERATED_HU = (-980, -400)
MIN_LUNG_MM2 = 1000
ABOVE_LUNG_MM, BELOW_LUNG_MM = 50, 80
"""Margins for lung with no air left in it. The posterior recesses reach far below the domes."""
RIB_REACH_MM = 20
ANYWAY = "or set `ct: {mask: none}` and a `window` that suits its values, to use every slice"


def body_mask(coarse: Plane) -> Mask:
    """Mark the body's convex outline on each slice, which holds the lungs even where the scan cuts them."""
    if coarse.max() <= TISSUE_HU:
        raise SampleError(f"The volume holds no body, only air. Check its rescale intercept, {ANYWAY}.")
    if not are_hounsfield_units(coarse):
        raise SampleError(
            "The values are not Hounsfield units (air -1000, water 0), as in an MR scan or a windowed or "
            "normalised copy. Give the original CT, or use every slice under a window that suits these "
            f"values, such as {own_window(coarse)}."
        )
    return np.array([_outline(_body(plane)) for plane in coarse])


def lung_mask(coarse: Plane, body: Mask, pixel_mm: float, slice_mm: float) -> Mask | None:
    """Mark all that the ribs enclose, around the slices that show lung, if any do.

    A threshold on air alone would drop exactly the lung that is consolidated.
    """
    in_plane = np.ones((1, 3, 3), bool)
    aerated = ndimage.binary_opening(body & (coarse > AERATED_HU[0]) & (coarse < AERATED_HU[1]), in_plane)
    with_lung = np.flatnonzero(aerated.sum(axis=(1, 2)) * pixel_mm**2 >= MIN_LUNG_MM2)
    if not with_lung.size:
        return None
    n_near = 2 * int(np.ceil(RIB_REACH_MM / slice_mm)) + 1
    cage = ndimage.maximum_filter1d(aerated | (body & (coarse > BONE_HU)), n_near, axis=0)
    mask = np.zeros_like(body)
    first = max(with_lung[0] - round(ABOVE_LUNG_MM / slice_mm), 0)
    for index in range(first, min(with_lung[-1] + round(BELOW_LUNG_MM / slice_mm) + 1, len(mask))):
        mask[index] = _outline(cage[index]) & body[index]
    return mask


def pack(mask: Mask) -> dict[str, Any]:
    """Pack a mask into a few kilobytes of plain JSON."""
    return {"shape": list(mask.shape), "bits": b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()}


def unpack(packed: dict[str, Any]) -> Mask:
    bits = np.frombuffer(zlib.decompress(b64decode(packed["bits"])), np.uint8)
    return np.unpackbits(bits, count=int(np.prod(packed["shape"]))).reshape(packed["shape"]).view(bool)


def _body(plane: Plane) -> Mask:
    bulk = _bulk(plane > TISSUE_HU)
    # In a scan cropped into the back, ribs no longer enclose the lungs, and no couch can pass for lung.
    cropped = bulk[-len(bulk) // 20 :].any()
    return _bulk(plane > LUNG_HU) if cropped else bulk


def _bulk(dense: Mask) -> Mask:
    """Remove what is thin or small beside the largest part: the couch, leads and clothing."""
    parts, n_parts = ndimage.label(ndimage.binary_opening(dense, np.ones((3, 3), bool)))
    areas = np.bincount(parts.ravel())
    areas[0] = 0
    return np.asarray((areas >= MIN_PART * areas.max())[parts] & (n_parts > 0))


def _outline(mask: Mask) -> Mask:
    """Fill the convex hull. scikit-image's takes 4 times as long, and would move the edge of stored masks."""
    rows = np.flatnonzero(mask.any(axis=1))
    if not rows.size:
        return mask
    left, right = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
    hull = shapely.multipoints(np.column_stack([np.r_[left, right], np.r_[rows, rows]])).convex_hull
    picture = Image.fromarray(mask)
    if hull.area:
        ImageDraw.Draw(picture).polygon(shapely.get_coordinates(hull).ravel().tolist(), fill=1)
    return np.asarray(picture.convert("L")) > 0
