"""Stain normalisation: fitted once on a sample of a slide's pixels, and applied on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.features.settings import STAIN_TARGETS
from bagflow.readers.base import Pixels

Floats = NDArray[np.float64]

FITTED_TILES = 64
MAX_PIXELS = 2**18
MIN_STAINED_PIXELS = 500
MAX_GAIN = 4.0
"""A stain that is hardly there must not have its noise blown up."""

WHITE = 240
MIN_DENSITY = 0.15
MIN_STAIN_ANGLE = np.radians(3)
MIN_TISSUE_SHARE = 0.25

TISSUE_LEVEL, GLASS_LEVEL = 210, 230
"""Between these, by its green, a pixel passes from wholly changed to left alone."""
# Reinhard, Ashikhmin, Gooch and Shirley (2001): from RGB to cone responses, and from their logs to Lab.
LMS = np.array([[0.3811, 0.5783, 0.0402], [0.1967, 0.7244, 0.0782], [0.0241, 0.1288, 0.8444]])
LAB = np.array([[1, 1, 1], [1, 1, -2], [1, -1, 0]]) / np.sqrt([[3], [6], [2]])


class StainFitError(ValueError):
    """A slide's stains cannot be told from its pixels."""


class StainMap(Protocol):
    @property
    def facts(self) -> dict[str, object]:
        """The fit as plain JSON values, to keep with the features."""

    def __call__(self, tiles: Tensor) -> Tensor:
        """Normalise grey levels of shape (..., 3) into uint8, on whichever device they are."""


def fit_stain(method: str, tiles: Sequence[Pixels]) -> StainMap:
    """Fit `macenko` or `reinhard` to some tiles of one slide."""
    pixels = np.concatenate([np.empty((0, 3), np.uint8), *(tile.reshape(-1, 3) for tile in tiles)])
    if len(pixels) > MAX_PIXELS:
        pixels = pixels[np.random.default_rng(0).integers(len(pixels), size=MAX_PIXELS)]
    return Macenko.fit(pixels) if method == "macenko" else Reinhard.fit(pixels)


@dataclass(frozen=True)
class Macenko:
    """Unmixes haematoxylin and eosin, and mixes them again as the target's (Macenko and others, 2009)."""

    stains: Floats
    """(3, 2): the optical density of haematoxylin and of eosin, each of unit length."""
    maxima: Floats
    """The 99th percentile of each stain's concentration."""

    @classmethod
    def fit(cls, pixels: Pixels) -> "Macenko":
        density = -np.log((pixels + 1.0) / WHITE)
        stained = _enough(density[density.min(axis=1) >= MIN_DENSITY])
        plane = np.linalg.eigh(np.cov(stained.T))[1][:, [2, 1]]
        plane *= np.where(stained.mean(0) @ plane < 0, -1, 1)  # so that the angles do not wrap around
        along, across = (stained @ plane).T
        angles = np.percentile(np.arctan2(across, along), [1, 99])
        if angles[1] - angles[0] < MIN_STAIN_ANGLE:
            raise StainFitError("it does not show two distinct stains")
        stains = plane @ np.array([np.cos(angles), np.sin(angles)])
        stains = stains[:, np.argsort(-stains[0])]  # haematoxylin absorbs more red
        # On a slide that is nearly all glass, the top 1% of all pixels would reach down into the glass.
        tissue_share = np.mean(density.max(axis=1) >= MIN_DENSITY)
        top = 0.01 * min(1.0, float(tissue_share) / MIN_TISSUE_SHARE)
        return cls(stains, np.quantile(density @ np.linalg.pinv(stains).T, 1 - top, axis=0))

    @property
    def facts(self) -> dict[str, object]:
        haematoxylin, eosin = self.stains.T.tolist()
        return {"haematoxylin": haematoxylin, "eosin": eosin, "maxima": self.maxima.tolist()}

    def __call__(self, tiles: Tensor) -> Tensor:
        target = STAIN_TARGETS["macenko"]
        remix = np.array([target["haematoxylin"], target["eosin"]]).T * _gain(target["maxima"], self.maxima)
        matrix = remix @ np.linalg.pinv(self.stains)
        # Powers of two are several times quicker than powers of e.
        logs = _affine(_planes(tiles).add_(1).log2_(), matrix, np.log2(WHITE) * (1 - matrix.sum(1)))
        return _pixels(logs.exp2_(), tiles)


@dataclass(frozen=True)
class Reinhard:
    """Gives the tissue the target's mean and deviation in each channel of Lab, and leaves glass alone."""

    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, pixels: Pixels) -> "Reinhard":
        tissue = _enough(pixels[pixels[:, 1] <= TISSUE_LEVEL])
        lab = np.log2(tissue @ LMS.T + 1) @ LAB.T
        return cls(lab.mean(0), lab.std(0))

    @property
    def facts(self) -> dict[str, object]:
        return {"mean": self.mean.tolist(), "deviation": self.deviation.tolist()}

    def __call__(self, tiles: Tensor) -> Tensor:
        target, to_rgb = STAIN_TARGETS["reinhard"], np.linalg.inv(LMS)
        gain, rgb = _gain(target["deviation"], self.deviation), _planes(tiles)
        logs = _affine(rgb, LMS, np.ones(3)).log2_()
        logs = _affine(logs, LAB.T * gain @ LAB, LAB.T @ (target["mean"] - gain * self.mean))
        matched = _affine(logs.exp2_(), to_rgb, -to_rgb.sum(1))
        share = ((GLASS_LEVEL - rgb[1]) / (GLASS_LEVEL - TISSUE_LEVEL)).clamp_(0, 1)
        return _pixels(rgb.lerp_(matched, share), tiles)


def _enough(pixels: NDArray[np.generic]) -> Floats:
    if len(pixels) < MIN_STAINED_PIXELS:
        raise StainFitError("too few of its pixels are stained")
    return np.asarray(pixels, np.float64)


def _gain(target: list[float], found: Floats) -> Floats:
    return np.asarray(np.clip(target / np.maximum(found, 1e-9), 1 / MAX_GAIN, MAX_GAIN))


def _planes(tiles: Tensor) -> Tensor:
    """Return the red, green and blue of all pixels as three float32 rows."""
    return torch.stack(tiles.reshape(-1, 3).unbind(1)).float()


def _affine(planes: Tensor, matrix: Floats, offset: Floats) -> Tensor:
    return torch.addmm(planes.new_tensor(offset)[:, None], planes.new_tensor(matrix), planes)


def _pixels(planes: Tensor, like: Tensor) -> Tensor:
    return torch.stack(planes.clamp_(0, 255).round_().byte().unbind(), dim=1).view(like.shape)
