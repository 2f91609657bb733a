"""An overview as optical density against its own glass, with morphology in physical units."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import remove_small_objects

from bagflow.readers.base import Pixels

Mask = NDArray[np.bool_]
Plane = NDArray[np.floating]


@dataclass(frozen=True)
class Density:
    """How much of each colour is absorbed: 0 on glass. Stains and inks that lie over each other add up."""

    red: Plane
    green: Plane
    blue: Plane
    mpp: float

    @classmethod
    def against(cls, glass: NDArray[np.float64], planes: Pixels, mpp: float) -> "Density":
        """Convert (3, H, W) pixels. Fat can be a little brighter than the glass, and white fill far more."""
        tables = np.log((glass[:, None] + 1) / np.arange(1, 257)).clip(-0.05).astype(np.float32)
        red, green, blue = (table[plane] for table, plane in zip(tables, planes, strict=True))
        return cls(red, green, blue, mpp)

    @cached_property
    def grey(self) -> Plane:
        """What all three colours share."""
        return np.minimum(np.minimum(self.red, self.green), self.blue)

    @cached_property
    def chroma(self) -> Plane:
        return np.maximum(np.maximum(self.red, self.green), self.blue) - self.grey

    @cached_property
    def mean(self) -> Plane:
        return (self.red + self.green + self.blue) / np.float32(3)

    @cached_property
    def hue(self) -> Plane:
        """Degrees, whatever the amount of dye: brown -90, red -50, eosin -25, haematoxylin 50, green 130."""
        magenta = (2 * self.green - self.red - self.blue) / np.float32(3**0.5)
        return np.degrees(np.arctan2(self.red - self.blue, magenta))

    @cached_property
    def grain(self) -> Plane:
        """How far a pixel is from its neighbours. Tissue is in focus; what lies on the coverslip is not."""
        return np.abs(self.mean - blurred(self.mean, 3))

    def pixels(self, length_um: float) -> int:
        return max(1, round(length_um / self.mpp))

    def area_mm2(self, mask: Mask) -> float:
        return np.count_nonzero(mask) * (self.mpp / 1000) ** 2

    def grown(self, mask: Mask, by_um: float) -> Mask:
        return _spread(_spread(mask, self.pixels(by_um)).T, self.pixels(by_um)).T

    def shrunk(self, mask: Mask, by_um: float) -> Mask:
        return ~self.grown(~mask, by_um)

    def opened(self, mask: Mask, width_um: float) -> Mask:
        """Remove the parts that are narrower than this."""
        return self.grown(self.shrunk(mask, width_um / 2), width_um / 2)

    def closed(self, mask: Mask, gap_um: float) -> Mask:
        """Fill the gaps that are narrower than this, but none between the mask and the picture's edge."""
        margin = self.pixels(gap_um / 2)
        return ~self.opened(~np.pad(mask, margin), gap_um)[margin:-margin, margin:-margin]

    def larger(self, mask: Mask, than_mm2: float) -> Mask:
        """Remove the pieces that are smaller than this."""
        too_few = max(ceil(than_mm2 / (self.mpp / 1000) ** 2) - 1, 0)
        return np.asarray(remove_small_objects(mask, max_size=too_few))


def blurred(plane: Plane, side: int) -> Plane:
    return np.asarray(ndimage.uniform_filter(plane, side))


def touching(mask: Mask, seeds: Mask, share: float = 0) -> Mask:
    """Keep the pieces of `mask` of which more than this share is seeds."""
    if not (seeds := seeds & mask).any():
        return seeds
    labels, count = ndimage.label(mask)
    sizes, seeded = (np.bincount(labels[where], minlength=count + 1) for where in (mask, seeds))
    keep = seeded > share * sizes
    return np.asarray(keep[labels])


def _spread(mask: Mask, reach: int) -> Mask:
    """Dilate down the rows by doubling shifts, which is 8 times as fast as SciPy or scikit-image."""
    spread, done = mask.copy(order="K"), 0
    while done < reach:
        step = min(done + 1, reach - done)
        spread[step:] |= spread[:-step]
        spread[:-step] |= spread[step:]
        done += step
    return spread
