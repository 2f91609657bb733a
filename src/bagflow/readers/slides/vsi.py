"""Olympus VSI, through fastslide. The .vsi file holds photographs, and the scans lie beside it."""

import struct
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bagflow.cohort.formats import head
from bagflow.errors import SampleError
from bagflow.readers.errors import reader_errors
from bagflow.readers.slides.errors import NOT_RGB, UnsupportedError, several_planes, truncated
from bagflow.readers.slides.grid import Gap, Tile, tiled
from bagflow.readers.slides.limits import MAX_VSI_TILE_PX
from bagflow.readers.slides.members import vsi_folder, vsi_scan_files
from bagflow.readers.slides.pyramid import Level, Slide
from bagflow.readers.slides.scans import choose_scan, is_photograph

_TILE_PX = 512
_COARSEST_SCAN_MPP = 1.2
"""A 10x scan has 0.7 µm/px or less. The overview, which shows the label, has 1.4 or more."""
_ETS_HEADER = struct.Struct("<12xI16xQI48xII")
"""The number of dimensions, the place and length of the table of tiles, and a tile's width and height."""
_MAX_INDEX = 0xFFFF
_JPEG_FILL = 128
_SKIPPED = "another of this VSI's images could not be read: check that this one is the scan you mean"


def vsi_slide(path: Path, series: str | None, closing: ExitStack) -> Slide:
    from fastslide import FastSlide  # seldom needed

    files = vsi_scan_files(path)
    for file in files:
        _check_header(file)
    with reader_errors(lambda _: _no_scan(path, missing=not files)):
        images = list(closing.enter_context(FastSlide.from_file_path(path)).images)
    # A name may be in any language or be missing, so a scan must also have a scan's pixel size.
    scans = [
        each for each in images if 0 < each.mpp[0] <= _COARSEST_SCAN_MPP and not is_photograph(each.name)
    ]
    skipped = len(files) > len(images)
    if not scans or not files:
        raise _no_scan(path, missing=not skipped)
    sizes = {str(number): scan.dimensions for number, scan in enumerate(scans)}
    return _scan(scans[int(choose_scan(sizes, series))], concerns=(_SKIPPED,) if skipped else ())


def _no_scan(path: Path, missing: bool) -> UnsupportedError:
    reason = "It is an Olympus VSI of a kind that cannot be read."
    if missing:
        reason = (
            f"It is an Olympus VSI with no scan of 10x or more in the folder `{vsi_folder(path).name}`. "
            "Copy that folder beside the file. If the scanner wrote none, the scan is in the file itself."
        )
    return UnsupportedError(reason)


def _scan(image: Any, concerns: tuple[str, ...]) -> Slide:
    corner = np.asarray(image.read_region((0, 0), 0, (1, 1)).numpy())
    if corner.shape != (1, 1, 3) or corner.dtype != np.uint8:
        raise SampleError(NOT_RGB)
    if image.z_count > 1 or image.t_count > 1:
        raise several_planes(image.z_count, image.t_count)
    levels = [
        Level({1: tiled(size, (_TILE_PX, _TILE_PX), downsample, partial(_read, image, level))})
        for level, (size, downsample) in enumerate(
            zip(image.level_dimensions, image.level_downsamples, strict=True)
        )
    ]
    return Slide(levels, "fastslide", "olympus", image.mpp, concerns=concerns)


def _read(image: Any, level: int, x: int, y: int, width: int, height: int) -> Tile:
    pixels = np.asarray(image.read_region((x, y), level, (width, height)).numpy())
    # fastslide lets libjpeg fill the rest of a broken tile with flat grey.
    return Gap.CORRUPT if (pixels[-8:, -8:] == _JPEG_FILL).all() else pixels


def _check_header(file: Path) -> None:
    """Refuse a scan that was cut short, which fastslide would skip for the others, or that has huge tiles."""
    n_bytes = file.stat().st_size
    dimensions, table, count, *tile_size = _ETS_HEADER.unpack(head(file, _ETS_HEADER.size))
    if not count or table + count * (20 + 4 * dimensions) > n_bytes:
        raise truncated(n_bytes, f"{file.parent.name}/{file.name}")
    if max(tile_size) > MAX_VSI_TILE_PX:
        raise UnsupportedError(f"This VSI's tiles are past the limit of {MAX_VSI_TILE_PX:,} px a side.")
    tiles = np.fromfile(file, "<u4", count * (5 + dimensions), offset=table).reshape(count, -1)
    # fastslide sizes its arrays by each tile's place along every dimension, and by its length.
    if tiles[:, 1 : 1 + dimensions].view("<i4").max() > _MAX_INDEX or tiles[:, -2].max() > n_bytes:
        raise ValueError(f"the list of tiles in {file.parent.name}/{file.name} is invalid")
