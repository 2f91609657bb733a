"""Opening a TIFF with the fast reader."""

import logging
from typing import Any

import numpy as np

from bagflow.errors import SampleError
from bagflow.readers.slides.colours import looks_like_rgb, used_bits
from bagflow.readers.slides.decoders import JPEG, is_unconverted_jpeg2000
from bagflow.readers.slides.errors import NOT_RGB, UnsupportedError, truncated
from bagflow.readers.slides.pyramid import Slide, level_downsample
from bagflow.readers.slides.tiff_colours import Colours, has_doubtful_tags, is_colour, is_plain
from bagflow.readers.slides.tiff_level import TiffLevel
from bagflow.readers.slides.tiff_pages import TiffScan, find_scan, size_of

# What tifffile logs about a damaged file comes without its name, and is reported here with a remedy.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_MISLABELLED = "its tiles are YCbCr under an RGB tag and were read as YCbCr: check the colours"


def refuse_if_truncated(tiff: Any) -> None:
    """Refuse a copy that was cut short. It may still open, and would give a bag of the part that arrived."""
    file, pages = tiff.filehandle, list(tiff.pages)
    pages += [reduced for page in pages if getattr(page, "subifds", None) for reduced in page.pages]
    whole = bool(pages) and all(_end(page) <= file.size for page in pages if page.dataoffsets)
    if whole:
        file.seek(tiff.pages.next_page_offset)
        whole = file.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    if not whole:
        raise truncated(file.size)


def _end(page: Any) -> int:
    """Find where a page's last tile or strip ends."""
    last = page.dataoffsets.index(max(page.dataoffsets))
    return int(page.dataoffsets[last] + page.databytecounts[last])


def has_vendor_geometry(tiff: Any) -> bool:
    """Tell whether tiles overlap or are padded, so that a plain grid of them would misplace tissue."""
    page = tiff.pages.first
    ventana = tiff.is_bif or "iScan" in str(page.tags.valueof("XMP", ""))
    return bool(ventana or tiff.is_philips or tiff.is_ndpi or page.software.startswith("MedScan"))


def plain_slide(tiff: Any, series: str | None) -> Slide | None:
    """Open an SVS, an OME-TIFF or a generic TIFF. Return None if its pixels need another reader."""
    scan = find_scan(tiff, series)
    if not is_plain(scan.levels[0]):
        if not is_colour(scan.levels[0]) and (tiff.is_ome or scan.first.samplesperpixel < 3):
            raise SampleError(NOT_RGB)
        if tiff.is_ome or scan.first.index:  # the other readers take the first image, which may be the label
            raise unknown_coding(scan.first)
        return None
    readers: dict[float, TiffLevel] = {}
    for pages in filter(is_plain, scan.levels):
        downsample = level_downsample(size_of(scan.first), size_of(pages[0]))
        if downsample and downsample >= 1 and downsample not in readers:
            readers[downsample] = TiffLevel(pages)
    colours = read_colours(readers[1])
    levels = [
        reader.level(size_of(reader.page), downsample, colours)
        for downsample, reader in sorted(readers.items())
    ]
    mislabelled = any(reader.mislabelled for reader in readers.values())
    return Slide(
        levels,
        decoder=_decoder_name(scan.first),
        scanner=scan.scanner,
        mpp=scan.mpp,
        icc_profile=any("InterColorProfile" in page.tags for page in (scan.first, tiff.pages.first)),
        bounds=scanned_bounds(scan, readers[1]),
        concerns=(*scan.concerns, *[_MISLABELLED] * mislabelled),
        openslide_differs=mislabelled or colours != Colours() or scan.first is not tiff.pages.first,
    )


def philips_slide(tiff: Any, reference: Slide) -> Slide | None:
    """Open a Philips TIFF. Its pages are padded, so their true sizes and scales are taken from OpenSlide."""
    pages = sorted((page for page in tiff.pages if page.is_tiled), key=lambda page: -page.imagewidth)
    if len(pages) != len(reference.levels) or not all(is_plain([page]) for page in pages):
        return None
    levels = [
        TiffLevel([page]).level((grid.width, grid.height), grid.downsample, Colours())
        for page, grid in zip(pages, (level.stored for level in reference.levels), strict=True)
    ]
    return Slide(levels, _decoder_name(pages[0]), reference.scanner, reference.mpp, reference.icc_profile)


def read_colours(finest: TiffLevel) -> Colours:
    """Settle what the tags leave open, from the program that wrote them or else from a few tiles."""
    page = finest.page
    bits = used_bits(finest.samples()) if page.dtype == np.uint16 else 8
    doubtful = has_doubtful_tags(page) and (
        page.shaped[0] == 3 or is_unconverted_jpeg2000(finest.fullest_tile())
    )
    rgb = doubtful and ("Bio-Formats" in page.software or looks_like_rgb(finest.samples()))
    return Colours(bits, rgb)


def unknown_coding(page: Any) -> UnsupportedError:
    compression, photometric = (getattr(tag, "name", tag) for tag in (page.compression, page.photometric))
    return UnsupportedError(
        f"A TIFF of {photometric} pixels in {page.dtype} and compression {compression} cannot be read."
    )


def scanned_bounds(scan: TiffScan, finest: TiffLevel) -> tuple[int, int, int, int] | None:
    """Find the tiles that a sparse generic TIFF holds. OpenSlide, and so QuPath, counts from their corner."""
    page = scan.first
    if scan.scanner != "generic-tiff" or not page.is_tiled or not finest.present.any():
        return None
    columns, rows = (np.flatnonzero(finest.present.any(axis=axis)).tolist() for axis in (0, 1))
    left, right = columns[0] * page.tilewidth, min((columns[-1] + 1) * page.tilewidth, page.imagewidth)
    top, bottom = rows[0] * page.tilelength, min((rows[-1] + 1) * page.tilelength, page.imagelength)
    return None if (right - left, bottom - top) == size_of(page) else (left, top, right - left, bottom - top)


def _decoder_name(page: Any) -> str:
    return "simplejpeg" if page.compression == JPEG and page.dtype == np.uint8 else "imagecodecs"
