"""Which slides bagflow 0.1 misread, so that their stores alone are extracted again."""

from pathlib import Path
from typing import Any

from tifffile import TiffFile

from bagflow.cohort.formats import TIFF_SIGNATURES, head, is_vsi
from bagflow.errors import is_the_files_fault
from bagflow.readers.slides.tiff import has_vendor_geometry, read_colours, scanned_bounds
from bagflow.readers.slides.tiff_colours import has_doubtful_tags, is_plain
from bagflow.readers.slides.tiff_level import TiffLevel
from bagflow.readers.slides.tiff_pages import find_scan


def was_misread(path: Path, series: str | None) -> bool:
    """Tell from the header. Only a file whose colour tags are doubtful has a few tiles decoded."""
    try:
        if is_vsi(path):  # its overview was tiled
            return True
        if head(path, 4) not in TIFF_SIGNATURES:
            return False
        with TiffFile(path) as tiff:
            if tiff.is_philips:
                return _has_narrow_level(tiff)
            return not (has_vendor_geometry(tiff) or tiff.is_scn) and _plain_tiff_was_misread(tiff, series)
    except Exception as error:  # its reader will say what is wrong
        if not is_the_files_fault(error):
            raise
        return False


def _plain_tiff_was_misread(tiff: Any, series: str | None) -> bool:
    scan = find_scan(tiff, series)
    if scan.scanner == "aperio":  # of a z-stack, the first plane was read
        return scan.first is not tiff.pages.first
    if not is_plain(scan.levels[0]):
        return False
    if has_doubtful_tags(scan.first) and read_colours(TiffLevel(scan.levels[0])).rgb_despite_tags:
        return True
    # Without the corner of a sparse TIFF, the tiles were misplaced against QuPath's outlines.
    bounds = 0 in scan.first.databytecounts and scanned_bounds(scan, TiffLevel(scan.levels[0]))
    return bool(bounds and any(bounds[:2]))


def _has_narrow_level(tiff: Any) -> bool:
    """Tell whether a level lacks its last column of tiles, in whose place the next row's first was read."""
    finest, *reduced = sorted(
        (page for page in tiff.pages if page.is_tiled), key=lambda page: -page.imagewidth
    )
    return any(finest.imagewidth // 2**level > page.imagewidth for level, page in enumerate(reduced, 1))
