"""From the samples that a file stores to 8-bit RGB."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bagflow.readers.base import Pixels
from bagflow.readers.slides.grid import on_white

Samples = NDArray[Any]
"""(H, W, samples), as decoded."""
T = TypeVar("T")

_CAMERA_BITS = (8, 10, 12, 14, 16)


def to_rgb(samples: Samples, bits: int = 8, mode: str = "RGB") -> Pixels:
    """Keep the highest 8 of `bits` bits, and convert from Pillow's `mode`. RGB's fourth sample is alpha."""
    if samples.dtype != np.uint8:
        samples = (np.minimum(samples, (1 << bits) - 1) if bits < 16 else samples) >> (bits - 8)
        samples = samples.astype(np.uint8)
    if mode == "RGB" and samples.shape[2] != 4:
        return samples
    return on_white(
        Image.frombytes("RGBA" if mode == "RGB" else mode, samples.shape[1::-1], samples.tobytes())
    )


def used_bits(tiles: Iterable[Samples]) -> int:
    """Count the bits that 16-bit samples use. Cameras write 12 or 14, which files seldom state.

    Glass and pale tissue are near the top of a bright-field camera's range, so a few tiles tell.
    """
    peak = max((int(tile[..., :3].max()) for tile in tiles), default=0)
    return next(bits for bits in _CAMERA_BITS if peak < 1 << bits) if peak else 16


def looks_like_rgb(tiles: Iterable[Samples]) -> bool:
    """Tell RGB from YCbCr. Stain darkens red, green and blue together, but raises Cb or Cr as it lowers Y."""
    samples = np.concatenate([np.zeros((0, 3)), *(tile[::4, ::4].reshape(-1, 3) for tile in tiles)])
    return len(samples) > 1 and bool((np.cov(samples.T)[0] > 0).all())


def spread(values: Sequence[T], count: int = 7) -> list[T]:
    """Pick up to `count` values at even distances, the first and last among them."""
    return [values[int(i)] for i in np.linspace(0, len(values) - 1, min(count, len(values)))]
