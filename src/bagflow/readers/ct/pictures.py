"""A folder of PNG or JPEG slices, which have neither Hounsfield units nor geometry."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bagflow.errors import SampleError
from bagflow.readers.ct.volume import Plane, Volume, check_size, choose_series, decoding

NOMINAL_WIDTH_MM = 384
NOMINAL_LENGTH_MM = 300
MASK_NAME = re.compile(r"(?<![a-z])(masks?|seg|segmentation|labels?|gt)(?![a-z])", re.IGNORECASE)
COLOURED_LEVELS, MAX_COLOURED = 16, 0.1
"""A pixel is coloured if its channels differ by this much. A few are, in arrows and burnt-in text."""


def open_pictures(files: list[Path], root: Path, series: str | None) -> Volume:
    """Each folder that holds pictures is a series. Its first name, in natural order, is the top slice."""
    folders = defaultdict(list)
    for file in sorted(files, key=_natural_order):
        folders[file.parent.relative_to(root).as_posix()].append(file)
    slices = choose_series(folders, series, lambda pictures: f"{len(pictures)} pictures")
    if 0 < len(masks := [file for file in slices if MASK_NAME.search(file.stem)]) < len(slices):
        raise SampleError(f"{masks[0].name} seems to be a mask among the slices. Move the masks elsewhere.")
    sizes, deep = zip(*map(_size_and_depth, slices), strict=True)
    (width, height), n_alike = Counter(sizes).most_common(1)[0]

    def load() -> Callable[[int], Plane]:
        # 16-bit pictures seldom fill their range, so the scan's own range runs from black to white.
        ranges = [_grey(file).getextrema() for file, is_deep in zip(slices, deep, strict=True) if is_deep]
        low, high = (np.min(ranges), np.max(ranges)) if ranges else (0, 255)

        def plane(z: int) -> Plane:
            picture = _grey(slices[z])
            if deep[z]:
                picture = picture.point(lambda value: (value - low) * (255 / max(high - low, 1)))
            return np.asarray(ImageOps.pad(picture, (width, height), Image.Resampling.BILINEAR))

        return plane

    pixel_mm = NOMINAL_WIDTH_MM / max(width, height)
    affine = np.diag([pixel_mm, pixel_mm, -min(10, NOMINAL_LENGTH_MM / len(slices)), 1])
    n_odd = len(slices) - n_alike
    concerns = (f"{n_odd} of the pictures differ in size and were scaled to fit the rest.",) if n_odd else ()
    return Volume((width, height, len(slices)), affine, load, "Pillow", calibrated=False, concerns=concerns)


def _natural_order(file: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(file).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _size_and_depth(file: Path) -> tuple[tuple[int, int], bool]:
    with decoding(file), Image.open(file, formats=["PNG", "JPEG"]) as picture:
        check_size(picture.size)
        return picture.size, picture.mode.startswith("I")


def _grey(file: Path) -> Image.Image:
    with decoding(file), Image.open(file, formats=["PNG", "JPEG"]) as picture:
        if picture.mode not in ("L", "1") and not picture.mode.startswith("I"):
            spread = np.ptp(np.asarray(picture.convert("RGB"))[::4, ::4], axis=2)
            if (spread > COLOURED_LEVELS).mean() > MAX_COLOURED:
                raise SampleError(
                    f"{file.name} is in colour, but a folder of pictures is read as CT slices. "
                    "For histology, give the slide itself or a file of its features."
                )
        return (picture if picture.mode.startswith("I") else picture.convert("L")).convert("F")
