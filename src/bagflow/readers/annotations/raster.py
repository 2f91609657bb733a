"""A raster mask: a picture of the whole slide, at any scale, that is not zero where it marks something."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
import tifffile
from contourpy import contour_generator
from numpy.typing import NDArray
from PIL import Image, ImageOps
from shapely.affinity import affine_transform
from shapely.geometry.base import BaseGeometry

from bagflow.errors import is_the_files_fault
from bagflow.readers.annotations.shapes import Canvas, Shape

MAX_BYTES = 170_000_000
"""Decoded, of the whole picture or of the level of a pyramid that is read."""
TRACED_PX = 2048
MAX_CLASSES = 32
MAX_EDGES = 1_000_000
MAX_PIECES = 50_000
WHITE = 0xFFFFFF
TOO_LARGE = f"it decodes to over the limit of {MAX_BYTES // 10**6} MB, so save it smaller or as a pyramid"
TOO_INTRICATE = f"it is over the limit of {MAX_PIECES:,} pieces or {MAX_EDGES:,} pixels of edge"

Array = NDArray[Any]


def read_raster(path: Path, canvas: Canvas, is_tiff: bool) -> list[Shape]:
    """Trace a shape for each value or colour of the mask. A black and white one has no class name."""
    try:
        pixels, size = _read_tiff(path) if is_tiff else _read_picture(path)
    except _TooLargeError as error:
        raise ValueError(TOO_LARGE) from error
    except Exception as error:
        if not is_the_files_fault(error):
            raise
        raise ValueError("it is not a complete picture of one plane") from error
    left, top, width, height = _placement(size, canvas)
    labels, names = _labels(pixels)
    # Enlarged, so that tracing hardly cuts the corners of a mask with one pixel for each tile.
    zoom = max(TRACED_PX // max(labels.shape), 1)
    labels = labels.repeat(zoom, 0).repeat(zoom, 1)
    if sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (0, 1)) > MAX_EDGES:
        raise ValueError(TOO_INTRICATE)
    to_slide = [width / labels.shape[1], 0, 0, height / labels.shape[0], left, top]
    return [Shape(affine_transform(_traced(labels == value), to_slide), names[value]) for value in names]


class _TooLargeError(Exception):
    pass


def _read_picture(path: Path) -> tuple[Array, tuple[int, int]]:
    try:
        picture = Image.open(path, formats=["PNG", "JPEG"])
    except Image.DecompressionBombError as error:
        raise _TooLargeError from error
    with picture:
        if picture.width * picture.height * (1 if picture.mode in ("1", "L", "P") else 4) > MAX_BYTES:
            raise _TooLargeError
        small: Image.Image = picture
        if max(picture.size) > TRACED_PX:
            small = ImageOps.contain(picture, (TRACED_PX, TRACED_PX), Image.Resampling.NEAREST)
        if picture.format == "JPEG":  # its edges ring
            return np.asarray(small.convert("L")) > 127, picture.size
        return np.asarray(small), picture.size


def _read_tiff(path: Path) -> tuple[Array, tuple[int, int]]:
    with tifffile.TiffFile(path) as tiff:
        levels = tiff.series[0].levels
        fine_enough = [level for level in levels if max(level.shape) >= TRACED_PX] or levels[:1]
        small_enough = [level for level in levels if level.nbytes <= MAX_BYTES]
        if not small_enough:
            raise _TooLargeError
        level = min(fine_enough[-1], small_enough[0], key=lambda level: level.nbytes)
        pixels = np.moveaxis(level.asarray(), [level.axes.index(axis) for axis in "YX"], [0, 1])
    if pixels.ndim > 3 or pixels[0, 0].size > 4:
        raise ValueError
    height, width = pixels.shape[:2]
    step = max(height / TRACED_PX, width / TRACED_PX, 1)
    counts = [(side, max(round(side / step), 1)) for side in (height, width)]
    rows, columns = (((np.arange(count) + 0.5) * side / count).astype(int) for side, count in counts)
    return pixels[np.ix_(rows, columns)], (width, height)


def _placement(size: tuple[int, int], canvas: Canvas) -> tuple[float, float, float, float]:
    """Find what the mask covers: the canvas or, as in QuPath's exports, the scanned area."""
    if canvas.size is None:
        raise ValueError("a mask can be placed only on a slide whose size is known")
    for corner, (width, height) in (
        ((0, 0), canvas.size),
        (canvas.origin, canvas.scanned_size or canvas.size),
    ):
        across, down = size[0] / width, size[1] / height
        # Each side may have been rounded by a pixel, and a pyramid's levels by a little more.
        if abs(across - down) <= 1 / width + 1 / height + 0.01 * across:
            return corner[0], corner[1], width, height
    shapes = ["{:,} × {:,}".format(*sides) for sides in (size, canvas.size)]
    raise ValueError("its {} pixels do not have the proportions of the slide's {}".format(*shapes))


def _labels(pixels: Array) -> tuple[Array, dict[int, str]]:
    """Return a whole number for each pixel, which is 0 outside the mask, and the name of each other one."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        opaque = pixels[..., -1] > 0
        pixels = pixels[..., :-1] if opaque.all() else opaque
    if pixels.ndim == 3:
        # PANDA's masks have their values in the red channel alone.
        if (pixels[..., 1:] == pixels[..., :1]).all() or not pixels[..., 1:].any():
            pixels = pixels[..., 0]
        else:
            return _colours(pixels)
    values = np.unique(pixels := np.nan_to_num(pixels).clip(0))
    if (values % 1).any() or len(values) > MAX_CLASSES:  # probabilities, or smoothed edges
        top = 1 if values[-1] <= 1 else 255 if values[-1] <= 255 else values[-1]
        return (pixels >= top / 2).view(np.uint8), {1: ""}
    is_plain = pixels.dtype == bool or values[values > 0].tolist() in ([255], [65535])
    return pixels.astype(np.int64), {int(v): "" if is_plain else str(int(v)) for v in values if v}


def _colours(pixels: Array) -> tuple[Array, dict[int, str]]:
    """Name each colour as #rrggbb. The background is black or, in a mask with no black, white."""
    labels = pixels.astype(np.int64) @ np.array([1 << 16, 1 << 8, 1])
    if labels.all():
        labels[labels == WHITE] = 0
    colours = np.unique(labels).tolist()
    if len(colours) > MAX_CLASSES:
        raise ValueError(f"it has over {MAX_CLASSES} colours, like a photograph and unlike a mask")
    return labels, {colour: f"#{colour:06x}" for colour in colours if colour}


def _traced(marked: Array) -> BaseGeometry:
    """Outline the marked pixels, in units of pixels from the mask's corner."""
    tracer: Any = contour_generator(z=np.pad(marked, 1), fill_type="OuterOffset")
    points, offsets = tracer.filled(0.5, 2)
    if sum(len(starts) - 1 for starts in offsets) > MAX_PIECES:
        raise ValueError(TOO_INTRICATE)
    polygons = []
    for corners, starts in zip(points, offsets, strict=True):
        shell, *holes = np.split(corners - 0.5, starts[1:-1])
        polygons.append(shapely.Polygon(shell, holes))
    # A straight edge needs only its ends.
    return shapely.MultiPolygon(list(shapely.simplify(polygons, 0.01, preserve_topology=False)))
