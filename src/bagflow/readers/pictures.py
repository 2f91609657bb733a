"""Small pictures, which may be a scan's CT slices or a slide's ready-cut tiles."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bagflow.errors import SampleError
from bagflow.readers.errors import damaged, reader_errors
from bagflow.readers.folders import Member, choose_series

FILE_TYPES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF", ".bmp": "BMP"}
FILE_TYPES |= {".webp": "WEBP"}
PICTURE_FILES, TIFF_FILES = tuple(FILE_TYPES), (".tif", ".tiff")
MASK_NAME = re.compile(r"(?<![a-z])(masks?|seg|segmentation|labels?|gt)(?![a-z])", re.IGNORECASE)
MAX_SIDE_PX = 8192
MAX_TINT, NO_TINT, DARK = 40, 3, 64
"""In grey levels. A tint is how far a pixel's channels differ."""


def choose_folder(files: Iterable[Member], series: str | None) -> list[Member]:
    """Return the pictures of one folder. Each folder that holds pictures is a series."""
    folders = defaultdict(list)
    for file in files:
        folders[file.folder].append(file)
    return choose_series(
        folders, series, lambda pictures: f"{len(pictures)} pictures", lambda p: p[0].folder.split("/")[-1:]
    )


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]
    is_deep: bool
    """Whether its values have more than 8 bits."""
    n_pages: int = 1
    is_microscopy: bool = False
    """Whether it is a TIFF with tiles, channels or pixels that no CT slice has."""


def read_header(file: Member) -> Header:
    with reader_errors(lambda _: damaged(file)), file.open() as stream:
        if not file.named(TIFF_FILES):
            picture = _opened(stream, file)
            return Header(picture.size, picture.mode.startswith("I"))
        from tifffile import RESUNIT, TiffFile

        with TiffFile(stream) as tiff:
            page = _checked(tiff.pages.first, file)
            # A second page of another size is a thumbnail.
            n_pages = len(tiff.pages) if tiff.pages.is_multipage and tiff.pages[1].shape == page.shape else 1
            imagej = tiff.imagej_metadata or {}
            is_microscopy = page.is_tiled or tiff.is_ome or n_pages in (3, 4) or imagej.get("channels", 1) > 1
            is_fine = page.resolutionunit != RESUNIT.NONE and page.get_resolution(RESUNIT.MILLIMETER)[0] > 50
            is_fine |= imagej.get("unit") in ("um", "micron", "\\u00B5m")
            size = page.imagewidth, page.imagelength
            return Header(size, page.bitspersample > 8, n_pages, bool(is_microscopy or is_fine))


def read_pages(file: Member) -> Iterator[NDArray[Any]]:
    """Decode each page of a TIFF."""
    from tifffile import TiffFile

    with reader_errors(lambda _: damaged(file)), file.open() as stream, TiffFile(stream) as tiff:
        for page in tiff.pages:
            if page.shape != tiff.pages.first.shape:
                raise SampleError(f"The pages of {file.name} differ in size. Save its slices alone.")
            yield _tiff_pixels(_checked(page, file))


def read_picture(file: Member, least_px: int | None = None) -> NDArray[Any]:
    """Decode to (H, W) values of any depth, or to RGB or RGBA. A JPEG may be reduced towards `least_px`."""
    if file.named(TIFF_FILES):
        return next(read_pages(file))
    with reader_errors(lambda _: damaged(file)):
        picture = _opened(BytesIO(file.read()), file)
        if least_px:
            picture.draft(None, (least_px, least_px))
        if picture.mode.startswith("I") or picture.mode in ("L", "RGB"):
            return np.asarray(picture)
        return np.asarray(picture.convert("L" if picture.mode in ("1", "LA") else "RGBA"))


def is_grey(pixels: NDArray[Any], any_tint_below: int = NO_TINT) -> bool:
    """Tell a CT slice, which may have a tint or a coloured arrow, from stained tissue."""
    if pixels.ndim == 2:
        return True
    sample = pixels[::4, ::4, :3]
    tint = np.quantile(np.ptp(sample, axis=2), 0.9)
    # Pale tissue has as little colour as a tinted slice, but nothing as dark as its air.
    return bool(tint <= any_tint_below or (tint <= MAX_TINT and has_dark(sample)))


def has_dark(pixels: NDArray[Any], level: int = DARK) -> bool:
    """Tell whether a twentieth of a picture is darker than this level, as the air of a CT slice is."""
    return pixels.dtype != np.uint8 or bool(np.quantile(np.atleast_3d(pixels)[..., :3].max(2), 0.05) < level)


def _opened(stream: Any, file: Member) -> Image.Image:
    try:
        picture = Image.open(stream, formats=["PNG", "JPEG", "BMP", "WEBP"])
    except Image.DecompressionBombError as error:
        raise _too_large(file) from error
    _check_size(file, *picture.size)
    return picture


def _checked(page: Any, file: Member) -> Any:
    _check_size(file, max(page.imagewidth, page.tilewidth), max(page.imagelength, page.tilelength))
    if page.samplesperpixel > 4 or page.imagedepth > 1:
        raise SampleError(f"{file.name} has more channels than a picture. Save it as grey or RGB.")
    return page


def _tiff_pixels(page: Any) -> NDArray[Any]:
    pixels: NDArray[Any] = page.asarray(maxworkers=1)
    if page.photometric.name == "PALETTE":
        return np.asarray((page.colormap.T >> 8).astype(np.uint8)[pixels])
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] == 2:  # grey and alpha
        pixels = pixels[..., 0]
    if pixels.ndim == 3 and pixels.dtype == np.uint16:
        return np.asarray(pixels >> (8 if pixels.max() > 255 else 0), np.uint8)
    return np.invert(pixels) if page.photometric.name == "MINISWHITE" else pixels


def _check_size(file: Member, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX:
        raise _too_large(file)


def _too_large(file: Member) -> SampleError:
    return SampleError(
        f"{file.name} is over the limit of {MAX_SIDE_PX:,} pixels a side for a slice or a tile. "
        "If it is a slide, give it a row of its own."
    )
