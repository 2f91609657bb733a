"""How well a tile or a slide is in focus. The score is for people to look at, and drops nothing.

It compares fine detail with contrast, so it hardly depends on how dark the stain is. Tiling uses this
module too, so it does not import PyTorch.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.features.tile_samples import sample_tiles
from bagflow.features.zarr_arrays import DAMAGE, Array, write_array
from bagflow.readers.base import Modality, TileSet

if TYPE_CHECKING:
    from torch import Tensor

Images = TypeVar("Images", NDArray[np.float32], "Tensor")

BLURRED = 0.35
"""A slide that scores less than this deserves a look. H&E in focus at 0.5 µm a pixel scores 0.7 to 1.5."""
SAMPLED_TILES = 32
SIDE_PX = 224
NOISE = 5.0
"""A contrast of fewer grey levels than this is the noise of bare glass, and counts for little."""


def sharpness(green: Images) -> Images:
    """Score images of shape (n, H, W), given in grey levels, with NumPy or on a PyTorch device.

    The score is the root mean square of the Laplacian, divided by the standard deviation. Both are taken at
    half size, because a camera's noise and JPEG's blocks would otherwise pass for detail.
    """
    rows = green[:, :-1:2] + green[:, 1::2]
    half = (rows[:, :, :-1:2] + rows[:, :, 1::2]) / 4
    neighbours = half[:, :-2, 1:-1] + half[:, 2:, 1:-1] + half[:, 1:-1, :-2] + half[:, 1:-1, 2:]
    detail = ((neighbours - 4 * half[:, 1:-1, 1:-1]) ** 2).mean((1, 2))
    variance = ((half - half.mean((1, 2))[:, None, None]) ** 2).mean((1, 2))
    score: Images = (detail / (variance + NOISE**2)) ** 0.5
    return score


def with_sharpness(modality: Modality, scan: ImageSource, tile_set: TileSet) -> TileSet:
    """Add the median score of a sample of a slide's tiles to its facts, as `sharpness`."""
    tiles = sample_tiles(modality, scan, tile_set, SAMPLED_TILES)
    if not tiles:
        return tile_set
    greens = [Image.fromarray(t[:, :, 1]).resize((SIDE_PX,) * 2, Image.Resampling.BILINEAR) for t in tiles]
    images = np.array(greens, np.float32)
    has_contrast = images.std((1, 2)) > NOISE  # bare glass says nothing about the focus
    score = np.median(sharpness(images[has_contrast] if has_contrast.any() else images))
    return replace(tile_set, facts=tile_set.facts | {"sharpness": round(float(score), 3)})


def write_sharpness(store: Path, scores: NDArray[np.float32]) -> None:
    write_array(store / "sharpness", [scores], scores.shape, "float16")


def read_sharpness(store: Path) -> NDArray[np.float16] | None:
    """Read each tile's score from a feature store, in the order of its coordinates.

    Return None if the store has no scores, as with imported features, or if they are damaged.
    """
    try:
        return Array(Path(store, "sharpness"), "float16").read()
    except DAMAGE:
        return None
