"""PNG, JPEG or TIFF slices, which have neither Hounsfield units nor geometry."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bagflow.errors import SampleError
from bagflow.readers.ct.volume import AIR_HU, Plane, Volume
from bagflow.readers.folders import Member
from bagflow.readers.pictures import MASK_NAME, choose_folder, is_grey, read_header, read_pages, read_picture

NOMINAL_WIDTH_MM = 384
NOMINAL_LENGTH_MM = 300


def open_pictures(files: list[Member], series: str | None) -> Volume:
    """Stack one folder's pictures, and the pages of each TIFF. The first is the top slice."""
    files = choose_folder(files, series)
    if 0 < len(masks := [file for file in files if MASK_NAME.search(file.stem)]) < len(files):
        raise SampleError(f"{masks[0].name} seems to be a mask among the slices. Move the masks elsewhere.")
    headers = {file: read_header(file) for file in files}
    stack = next((file for file in files if headers[file].n_pages > 1), None)
    if stack and len(files) > 1:
        raise SampleError(f"{stack.name} is a stack of slices among other pictures. Give it its own row.")
    n_slices = sum(header.n_pages for header in headers.values())
    (width, height), n_alike = Counter(header.size for header in headers.values()).most_common(1)[0]

    def load() -> Callable[[int], Plane]:
        pages = [_grey(page, stack) for page in read_pages(stack)] if stack else []

        def grey(z: int) -> NDArray[Any]:
            return pages[z] if pages else _grey(read_picture(files[z]), files[z])

        # Deep pictures seldom fill their range, so the scan's own range runs from black to white.
        deep = (grey(z) for z in range(n_slices) if headers[stack or files[z]].is_deep)
        ranges = [(values.min(), values.max()) for values in deep] or [(0, 255)]
        low, high = float(np.min(ranges)), float(np.max(ranges))

        def plane(z: int) -> Plane:
            picture = Image.fromarray(grey(z).astype(np.float32))
            if headers[stack or files[z]].is_deep:
                picture = picture.point(lambda value: (value - low) * (255 / (high - low or 1)))
            return np.asarray(ImageOps.pad(picture, (width, height), Image.Resampling.BILINEAR))

        return plane

    pixel_mm = NOMINAL_WIDTH_MM / max(width, height)
    affine = np.diag([pixel_mm, pixel_mm, -min(10, NOMINAL_LENGTH_MM / n_slices), 1])
    n_odd = len(files) - n_alike
    concerns = (f"{n_odd} of the pictures differ in size and were scaled to fit the rest.",) if n_odd else ()
    return Volume((width, height, n_slices), affine, load, "Pillow", calibrated=False, concerns=concerns)


def _grey(pixels: NDArray[Any], file: Member) -> NDArray[Any]:
    if not is_grey(pixels, any_tint_below=16):
        raise SampleError(
            f"{file.name} is in colour, but these pictures are read as CT slices. "
            "Give histology a sheet of its own."
        )
    if pixels.ndim == 3:
        return np.asarray(Image.fromarray(pixels[..., :3].astype(np.uint8)).convert("L"))
    # Signed values are Hounsfield units, in which what lies below air is padding.
    is_signed = pixels.dtype.kind in "if" and pixels.itemsize > 1
    return np.fmax(pixels, pixels.dtype.type(AIR_HU)) if is_signed else pixels
