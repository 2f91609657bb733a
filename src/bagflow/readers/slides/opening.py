"""Which reader opens a slide."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from PIL import Image
from tifffile import TiffFile

from bagflow.cohort.formats import TIFF_SIGNATURES, head, is_vsi, is_zarr
from bagflow.cohort.sample import ImageSource
from bagflow.errors import COPY_AGAIN, SampleError, is_the_files_fault
from bagflow.readers.errors import reader_errors
from bagflow.readers.slides import tiff
from bagflow.readers.slides.conversion import how_to_convert, unknown_format
from bagflow.readers.slides.czi import czi_slide, has_deep_samples
from bagflow.readers.slides.errors import UnsupportedError, damaged, without_folders
from bagflow.readers.slides.grid import Gap
from bagflow.readers.slides.libraries import openslide_slide, tiffslide_slide
from bagflow.readers.slides.limits import MAX_SIDE_PX
from bagflow.readers.slides.members import entry_file, slide_files
from bagflow.readers.slides.pictures import picture_format, picture_slide
from bagflow.readers.slides.pyramid import Level, Slide
from bagflow.readers.slides.vsi import vsi_slide

_PLAIN_VENDORS = (None, "aperio", "generic-tiff")
_MAX_GREY_DIFFERENCE = 2.0


@contextmanager
def open_slide(scan: ImageSource, verify: bool = True) -> Iterator[Slide]:
    """Open a slide of any format. Without `verify`, the fast reader is not checked against OpenSlide."""
    if not scan.path.exists():
        raise SampleError("The file does not exist. Correct its path in the sheet.")
    with ExitStack() as closing:
        with reader_errors(damaged):
            path = entry_file(scan.path) if scan.path.is_dir() and not is_zarr(scan.path) else scan.path
            try:
                slide = _open(path, scan.series, verify, closing)
            except UnsupportedError as error:
                raise SampleError(f"{error} {how_to_convert(path, error.options)}") from error
        if max(slide.size) > MAX_SIDE_PX:
            raise SampleError(
                f"It is {max(slide.size):,} px long, past the limit of {MAX_SIDE_PX:,}. Crop it."
            )
        yield slide


def _open(path: Path, series: str | None, verify: bool, closing: ExitStack) -> Slide:
    if path.is_dir():
        from bagflow.readers.slides.zarr_slide import zarr_slide  # slow to import

        return zarr_slide(path, series)
    first_bytes = head(path, 32)
    if not first_bytes:
        raise SampleError(f"The file is empty. {COPY_AGAIN}")
    if is_vsi(path):
        return vsi_slide(path, series, closing)
    vendor = OpenSlide.detect_format(path)
    if vendor == "dicom":
        return _open_dicom(path, closing)
    if vendor == "zeiss":  # OpenSlide reads neither JPEG XR nor what Zeiss's own library writes
        slide = None if has_deep_samples(path) else _try_openslide(path, closing)
        return slide or czi_slide(path, closing)
    if first_bytes[:4] in TIFF_SIGNATURES and vendor != "hamamatsu":
        return _open_tiff(path, series, vendor, verify, closing)
    if vendor:
        return _only_openslide(path, vendor, closing)
    if path.suffix.lower() == ".mrxs":  # itself a JPEG, of the whole glass slide
        raise SampleError(
            f"The folder `{path.stem}` with its Slidedat.ini is missing. Copy it beside the file."
        )
    if kind := picture_format(first_bytes):
        return picture_slide(path, kind)
    raise unknown_format(path, first_bytes)


def _open_dicom(path: Path, closing: ExitStack) -> Slide:
    from bagflow.readers.slides.dicom import dicom_slide  # slow to import

    # OpenSlide passes over the files that it cannot read, so it must start from the finest level's.
    files = slide_files(path)
    largest = max(files, key=lambda file: file.stat().st_size)
    return _try_openslide(largest, closing) or dicom_slide(files, closing)


def _open_tiff(path: Path, series: str | None, vendor: str | None, verify: bool, closing: ExitStack) -> Slide:
    """Open a TIFF with the fast reader, else with OpenSlide, else with tiffslide."""
    file = closing.enter_context(TiffFile(path))
    tiff.refuse_if_truncated(file)
    if vendor == "philips":
        reference = _only_openslide(path, vendor, closing)
        fast = tiff.philips_slide(file, reference)
        return fast if fast and (not verify or _agree(fast, reference)) else reference
    if tiff.has_vendor_geometry(file):
        if not vendor or vendor in _PLAIN_VENDORS:
            raise UnsupportedError("OpenSlide cannot tell where this scanner's tiles belong.")
        return _only_openslide(path, vendor, closing)
    fast = tiff.plain_slide(file, series) if vendor in _PLAIN_VENDORS and not file.is_scn else None
    if fast and (fast.openslide_differs or not verify):
        return fast
    # OpenSlide sees only the first page of an OME-TIFF, and would clip or grey other kinds of pixel.
    first = file.pages.first
    alone = len(file.series) == 1 if file.is_ome else True
    comparable = alone and first.samplesperpixel >= 3 and first.dtype == "u1"
    other = _try_openslide(path, closing) if comparable else None
    if fast and other and not _agree(fast, other):
        return replace(other, mpp=fast.mpp, scanner=fast.scanner, concerns=fast.concerns)
    with reader_errors(lambda _: tiff.unknown_coding(first)):
        return fast or other or tiffslide_slide(path, closing)


def _only_openslide(path: Path, vendor: str, closing: ExitStack) -> Slide:
    def refused(error: Exception) -> SampleError:
        return UnsupportedError(
            f"OpenSlide cannot read this {vendor.title()} slide ({without_folders(error)}). "
            "If the copy is complete, the slide is of a kind that OpenSlide does not know."
        )

    with reader_errors(refused):
        return openslide_slide(path, closing)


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
        for place in set(level.probes[:1] if index else level.probes) - fast.tiles_over_gaps(level)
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
    return bool(np.abs(first - second).mean() <= _MAX_GREY_DIFFERENCE)
