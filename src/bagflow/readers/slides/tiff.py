"""A TIFF's header: which pages are the slide's levels, and how large its pixels are."""

import logging
import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from bagflow.errors import COPY_AGAIN, SampleError
from bagflow.readers.slides.errors import CONVERT, NOT_RGB
from bagflow.readers.slides.pyramid import Size, Slide, level_downsample
from bagflow.readers.slides.tiff_level import TiffLevel, is_plain

# What tifffile logs about a damaged file comes without its name, and is reported here with a remedy.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

Mpp = tuple[float, float] | None
_NOT_THE_SLIDE = re.compile(r"\b(label|macro|thumbnail|overview)\b", re.IGNORECASE)
_UM_IN_TIFF_UNIT = {2: 25_400, 3: 10_000, 4: 1000, 5: 1}
_UM_IN = {"nm": 1e-3, "µm": 1, "um": 1, "micron": 1, "microns": 1, "\\u00B5m": 1, "mm": 1e3, "cm": 1e4}
_MISLABELLED = "its tiles are YCbCr under an RGB tag and were read as YCbCr: check the colours"


def refuse_if_truncated(tiff: Any) -> None:
    """A copy cut short may still open, and would give a bag of the part that arrived."""
    file, pages = tiff.filehandle, list(tiff.pages)
    pages += [reduced for page in pages if getattr(page, "subifds", None) for reduced in page.pages]
    whole = bool(pages) and all(_end(page) <= file.size for page in pages if page.dataoffsets)
    if whole:
        file.seek(tiff.pages.next_page_offset)
        whole = file.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    if not whole:
        raise SampleError(
            f"The file is truncated: part of it lies past its {file.size:,} bytes. {COPY_AGAIN}"
        )


def _end(page: Any) -> int:
    """Where a page's last tile or strip ends."""
    last = page.dataoffsets.index(max(page.dataoffsets))
    return int(page.dataoffsets[last] + page.databytecounts[last])


def has_vendor_geometry(tiff: Any) -> bool:
    """Whether tiles overlap or are padded, so that reading them as a plain grid would misplace tissue."""
    page = tiff.pages.first
    ventana = tiff.is_bif or "iScan" in str(page.tags.valueof("XMP", ""))
    return bool(ventana or tiff.is_philips or tiff.is_ndpi or page.software.startswith("MedScan"))


def plain_slide(tiff: Any, series: str | None) -> Slide | None:
    """An SVS, an OME-TIFF or a generic TIFF, unless its pixels need another reader."""
    first = tiff.pages.first
    if tiff.is_ome:
        levels, mpp = _ome_image(tiff, series)
        scanner = "ome-tiff"
    else:
        later = [page for page in tiff.pages[1:] if page.is_tiled and not _is_picture_of_slide(page)]
        levels = [[page] for page in (first, *(first.pages or ()), *later)]
        mpp = _aperio_mpp(first.description) or _tagged_mpp(tiff)
        scanner = "aperio" if first.description.startswith("Aperio") else "generic-tiff"
    if not is_plain(levels[0]):
        if tiff.is_ome:  # the other readers would take its first image, which may be the label
            raise SampleError(NOT_RGB)
        return None
    base, readers = _size(levels[0]), {}
    for pages in filter(is_plain, levels):
        downsample = level_downsample(base, _size(pages))
        if downsample and downsample >= 1 and downsample not in readers:
            readers[downsample] = TiffLevel(pages, tiff.filehandle.fileno(), _size(pages), downsample)
    mislabelled = any(reader.mislabelled for reader in readers.values())
    return Slide(
        [readers[downsample].level() for downsample in sorted(readers)],
        decoder=_decoder_name(levels[0][0].keyframe),
        scanner=scanner,
        mpp=mpp,
        icc_profile="InterColorProfile" in levels[0][0].keyframe.tags,
        concerns=(_MISLABELLED,) if mislabelled else (),
    )


def philips_slide(tiff: Any, reference: Slide) -> Slide | None:
    """Pages are padded to whole tiles, so their true sizes and scales are taken from OpenSlide."""
    pages = sorted((page for page in tiff.pages if page.is_tiled), key=lambda page: -page.imagewidth)
    if len(pages) != len(reference.levels) or not all(is_plain([page]) for page in pages):
        return None
    levels = [
        TiffLevel([page], tiff.filehandle.fileno(), (grid.width, grid.height), grid.downsample).level()
        for page, grid in zip(pages, (level.stored for level in reference.levels), strict=True)
    ]
    return Slide(levels, _decoder_name(pages[0]), reference.scanner, reference.mpp, reference.icc_profile)


def _decoder_name(page: Any) -> str:
    return "simplejpeg" if page.compression == 7 and page.shape[2:] == (3,) else "imagecodecs"


def _size(pages: Sequence[Any]) -> Size:
    return pages[0].keyframe.imagewidth, pages[0].keyframe.imagelength


def _is_picture_of_slide(page: Any) -> bool:
    return bool(_NOT_THE_SLIDE.search(page.description.partition("|")[0]))


def _aperio_mpp(description: str) -> Mpp:
    found = re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+(?:[eE][-+]?\d+)?)", description)
    return (float(found[1].replace(",", ".")),) * 2 if found else None


def _tagged_mpp(tiff: Any) -> Mpp:
    tags = tiff.pages.first.tags
    unit_um = _UM_IN_TIFF_UNIT.get(tags.valueof("ResolutionUnit", 2))
    if tiff.is_imagej:
        unit_um = _UM_IN.get(tiff.imagej_metadata.get("unit"), unit_um)  # type: ignore[assignment]
    x, y = (tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    return (unit_um * x[1] / x[0], unit_um * y[1] / y[0]) if unit_um and all((*x, *y)) else None


def _ome_image(tiff: Any, wanted: str | None) -> tuple[list[list[Any]], Mpp]:
    """The pages of each level of the one scan in an OME-TIFF, or of the one that the sheet names."""
    described = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
    scans = {
        str(number): (image, pixels)
        for number, (image, pixels) in enumerate(zip(tiff.series, described, strict=False))
        if not _NOT_THE_SLIDE.search(image.name)
    }
    choices = ", ".join(
        "{} ({:,} × {:,} px)".format(key, *_size([image.keyframe])) for key, (image, _) in scans.items()
    )
    if wanted is None and len(scans) == 1:
        (wanted,) = scans
    if wanted not in scans:
        raise SampleError(
            f"The file holds these scans: {choices or 'none'}. Put one's number in a `series` column."
        )
    image, pixels = scans[wanted]
    if image.is_multifile or set(image.axes) - set("YXSC"):
        raise SampleError(f"The image has several files, focal planes or time points. {CONVERT}")
    x, y = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * _UM_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    return [list(level.pages) for level in image.levels], (x, y) if x and y else _tagged_mpp(tiff)
