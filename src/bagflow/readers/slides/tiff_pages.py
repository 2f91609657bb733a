"""Which pages of a TIFF are the slide's levels, and how large its pixels are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from tifffile import TiffFrame

from bagflow.readers.slides.errors import UnsupportedError, several_planes
from bagflow.readers.slides.pyramid import Mpp, Size, level_downsample
from bagflow.readers.slides.scans import choose_scan, is_photograph

_UM_IN_TIFF_UNIT = {2: 25_400, 3: 10_000, 4: 1000, 5: 1}
_UM_IN = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6} | dict.fromkeys(
    ("\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "\\u00B5m", "um", "micron", "microns"), 1
)


@dataclass(frozen=True)
class TiffScan:
    levels: Sequence[Sequence[Any]]
    """Each level's page, or its three pages of one channel. The finest is first."""
    scanner: str
    mpp: Mpp
    concerns: tuple[str, ...] = ()

    @property
    def first(self) -> Any:
        return self.levels[0][0].keyframe


def find_scan(tiff: Any, series: str | None) -> TiffScan:
    """Find the scan in an SVS, an OME-TIFF or a generic TIFF, and leave out its label and macro images."""
    if tiff.is_ome:
        return _ome_scan(tiff, series)
    first = tiff.pages.first
    if first.imagedepth > 1:
        raise several_planes(first.imagedepth)
    mpp = _aperio_mpp(first.description) or _tagged_mpp(tiff)
    others = [page for page in tiff.pages[1:] if not is_photograph(page.description.partition("|")[0])]
    if first.description.startswith("Aperio"):
        return _aperio_scan([first, *(page for page in others if page.is_tiled)], mpp)
    if first.samplesperpixel == 1 and (image := tiff.series[0]).axes == "CYX":  # as ImageJ stores colour
        return TiffScan([_channels(level) for level in image.levels], "generic-tiff", mpp)
    levels = [first, *(first.pages or ()), *(page for page in others if _is_level(page, first))]
    count = 1 + sum(page.shape == first.shape for page in others)
    concerns = (f"it holds {count} images of one size, and the first was read",) if count > 1 else ()
    return TiffScan([[page] for page in levels], "generic-tiff", mpp, concerns)


def size_of(page: Any) -> Size:
    return page.keyframe.imagewidth, page.keyframe.imagelength


def _channels(image: Any) -> list[Any]:
    """List a stack's pages. Past 4 GB, ImageJ describes only the first, and the others' pixels follow it."""
    if not image.is_truncated:
        return list(image.pages)
    page = image.keyframe
    starts = (page.dataoffsets[0] + channel * page.nbytes for channel in range(image.shape[0]))
    return [
        TiffFrame(page.parent, 0, keyframe=page, dataoffsets=(start,), databytecounts=(page.nbytes,))
        for start in starts
    ]


def _is_level(page: Any, first: Any) -> bool:
    """Take an unmarked page for a level only at a whole downsample, as a label may have the slide's shape."""
    downsample = level_downsample(size_of(first), size_of(page))
    return bool(page.is_tiled and downsample and (page.is_reduced or downsample.is_integer()))


def _aperio_scan(pages: Sequence[Any], mpp: Mpp) -> TiffScan:
    """Choose a focal plane. A z-stack holds a pyramid for each, and gives each an offset from the focus."""
    planes = [page for page in pages if page.shape == pages[0].shape]
    stated = [_aperio_number("OffsetZ", page.description) for page in planes]
    offsets = [offset for offset in stated if offset is not None]
    known = len(set(offsets)) == len(planes)
    chosen = offsets.index(min(offsets, key=abs)) if known else len(planes) // 2
    concerns: tuple[str, ...] = ()
    if len(planes) > 1 and not (known and min(offsets) < 0 < max(offsets)):
        concerns = (f"it has {len(planes)} focal planes, and number {chosen + 1} was read: check its focus",)
    shapes = dict.fromkeys(page.shape for page in pages)
    stacks = ([page for page in pages if page.shape == shape] for shape in shapes)
    levels = [[stack[chosen]] for stack in stacks if len(stack) >= len(planes)]
    return TiffScan(levels, "aperio", mpp, concerns)


def _aperio_number(name: str, description: str) -> float | None:
    found = re.search(rf"\|\s*{name}\s*=\s*([-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?)", description)
    return float(found[1].replace(",", ".")) if found else None


def _aperio_mpp(description: str) -> Mpp:
    mpp = _aperio_number("MPP", description)
    return None if mpp is None else (mpp, mpp)


def _tagged_mpp(tiff: Any) -> Mpp:
    tags = tiff.pages.first.tags
    unit_um: float | None = _UM_IN_TIFF_UNIT.get(tags.valueof("ResolutionUnit", 2))
    if tiff.is_imagej:
        unit_um = _UM_IN.get(tiff.imagej_metadata.get("unit"), unit_um)
    x, y = (tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    return (unit_um * x[1] / x[0], unit_um * y[1] / y[0]) if unit_um and all((*x, *y)) else None


def _ome_scan(tiff: Any, series: str | None) -> TiffScan:
    described = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
    scans = {
        str(number): (image, pixels)
        for number, (image, pixels) in enumerate(zip(tiff.series, described, strict=False))
        if not is_photograph(image.name)
    }
    image, pixels = scans[choose_scan({key: size_of(image) for key, (image, _) in scans.items()}, series)]
    sizes = dict(zip(image.axes, image.shape, strict=True))
    if sizes.keys() & set("ZT"):
        raise several_planes(sizes.get("Z", 1), sizes.get("T", 1))
    if image.is_multifile or sizes.keys() - set("YXSC"):
        raise UnsupportedError("This OME-TIFF's image has several files, or axes other than x, y and colour.")
    x, y = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * _UM_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    levels = [list(level.pages) for level in image.levels]
    return TiffScan(levels, "ome-tiff", (x, y) if x and y else _tagged_mpp(tiff))
