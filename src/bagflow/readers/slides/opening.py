"""Which reader opens a slide: the fast one, else OpenSlide, else tiffslide."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from PIL import Image
from tifffile import TiffFile

from bagflow.cohort.sample import ImageSource
from bagflow.errors import COPY_AGAIN, SampleError, is_the_files_fault
from bagflow.readers.errors import reader_errors
from bagflow.readers.slides import tiff
from bagflow.readers.slides.errors import CONVERT, damaged
from bagflow.readers.slides.grid import Gap
from bagflow.readers.slides.libraries import openslide_slide, picture_slide, tiffslide_slide
from bagflow.readers.slides.limits import MAX_SIDE_PX
from bagflow.readers.slides.members import entry_file
from bagflow.readers.slides.pyramid import Level, Slide

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN_VENDORS = (None, "aperio", "generic-tiff")
_MOST_GREY_LEVELS_APART = 2.0


@contextmanager
def open_slide(scan: ImageSource, verify: bool = True) -> Iterator[Slide]:
    """Without `verify`, only the header is read, and the fast reader is not checked against OpenSlide."""
    with ExitStack() as closing:
        with reader_errors(damaged):
            slide = _open(scan, verify, closing)
        if max(slide.size) > MAX_SIDE_PX:
            raise SampleError(
                f"It is {max(slide.size):,} px long, past the limit of {MAX_SIDE_PX:,}. Crop it."
            )
        yield slide


def _open(scan: ImageSource, verify: bool, closing: ExitStack) -> Slide:
    if not scan.path.exists():
        raise SampleError("The file does not exist. Correct its path in the sheet.")
    path = entry_file(scan.path) if scan.path.is_dir() else scan.path
    with path.open("rb") as file:
        signature = file.read(4)
    if not signature:
        raise SampleError(f"The file is empty. {COPY_AGAIN}")
    vendor = OpenSlide.detect_format(path)
    if signature in _TIFF_SIGNATURES and vendor not in ("hamamatsu", "dicom"):
        return _open_tiff(path, scan.series, vendor, verify, closing)
    if vendor:
        return openslide_slide(path, closing)
    if path.suffix.lower() == ".mrxs":  # itself a JPEG, of the whole glass slide
        raise SampleError(
            f"The folder `{path.stem}` with its Slidedat.ini is missing. Copy it beside the file."
        )
    if signature == b"\x89PNG" or signature.startswith(b"\xff\xd8"):
        return picture_slide(path, png=signature == b"\x89PNG")
    raise SampleError(f"The file is damaged, or in no slide format that can be read. {CONVERT}")


def _open_tiff(path: Path, series: str | None, vendor: str | None, verify: bool, closing: ExitStack) -> Slide:
    file = closing.enter_context(TiffFile(path))
    tiff.refuse_if_truncated(file)
    if vendor == "philips":
        reference = openslide_slide(path, closing)
        fast = tiff.philips_slide(file, reference)
        return fast if fast and (not verify or _agree(fast, reference)) else reference
    if tiff.has_vendor_geometry(file):
        if vendor in _PLAIN_VENDORS:
            raise SampleError(f"OpenSlide cannot tell where this scanner's tiles belong. {CONVERT}")
        return openslide_slide(path, closing)
    fast = tiff.plain_slide(file, series) if vendor in _PLAIN_VENDORS and not file.is_scn else None
    if fast and (fast.concerns or not verify):  # OpenSlide believes a wrong colour tag
        return fast
    # OpenSlide sees only the first page of an OME-TIFF, and would clip or grey other kinds of pixel.
    first = file.pages.first
    alone = len(file.series) == 1 if file.is_ome else True
    other = (
        _try_openslide(path, closing)
        if alone and first.samplesperpixel >= 3 and first.dtype == "u1"
        else None
    )
    if fast and other and not _agree(fast, other):
        return replace(other, mpp=fast.mpp, scanner=fast.scanner)
    return fast or other or tiffslide_slide(path, closing)


def _try_openslide(path: Path, closing: ExitStack) -> Slide | None:
    try:
        return openslide_slide(path, closing)
    except OpenSlideError as error:
        if not is_the_files_fault(error):
            raise
        return None


def _agree(fast: Slide, reference: Slide) -> bool:
    """Compare the fullest tiles: three of level 0, and one of each other level that both readers have."""
    theirs = {level.stored.downsample: level for level in reference.levels}
    return fast.size == reference.size and all(
        _same_tile(level, theirs[level.stored.downsample], place)
        for index, level in enumerate(fast.levels)
        if level.stored.downsample in theirs
        for place in set(level.probes[:1] if index else level.probes) - fast.distrusted(level)
    )


def _same_tile(level: Level, reference: Level, place: tuple[int, int]) -> bool:
    ours, theirs = level.stored.read(*place), reference.stored.region(*level.stored.box(*place))
    if isinstance(theirs, Gap) or ours is Gap.EMPTY:
        return True
    if isinstance(ours, Gap):
        return False
    # On reduced levels OpenSlide interpolates, which changes detail but not the colour of an area.
    area = 1 if level.stored.downsample == 1 else 32
    first, second = (np.asarray(Image.fromarray(tile).reduce(area), np.int16) for tile in (ours, theirs))
    return bool(np.abs(first - second).mean() <= _MOST_GREY_LEVELS_APART)
