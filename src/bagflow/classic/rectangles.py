"""Axis-parallel rectangles (Dietterich et al. 1997): a bag is positive if an instance is inside a box."""

import numpy as np

from bagflow.classic.base import BinaryClassifier
from bagflow.classic.pack import Floats, Pack
from bagflow.mil.estimator import Indices


def beyond(x: Floats, low: Floats, high: Floats) -> Floats:
    """Measure how far outside the bounds each value lies, which is negative inside them."""
    return np.maximum(low - x, x - high)


def discriminating(distances: Floats, margin: float) -> Indices:
    """Choose few columns that exclude every negative, given how far outside each (a row) lies on each.

    A column counts for a negative that is `margin` outside on it, or further than on any other.
    The greedy choice breaks ties by order.
    """
    furthest = distances == distances.max(axis=1, keepdims=True)
    excludes = (distances > 0) & (furthest | (distances >= margin))
    chosen = []
    while (counts := excludes.sum(axis=0)).any():
        chosen.append(counts.argmax())
        excludes = excludes[~excludes[:, chosen[-1]]]
    return np.sort(np.array(chosen, np.intp))


def outside(pack: Pack, low: Floats, high: Floats) -> Floats:
    """Return, for each bag, its nearest instance's total distance outside the box."""
    return pack.min(beyond(pack.instances, low, high).clip(0).sum(axis=1))


def spread(pack: Pack) -> float:
    """Return the features' mean standard deviation, which is the unit of margins."""
    return float(pack.instances.std(axis=0).mean())


class Rectangle(BinaryClassifier):
    """Works in the features' own units. `low_` and `high_` bound `features_`, and are infinite if unused."""

    standardises = False
    low_: Floats
    high_: Floats
    spread_: float

    def _margins(self, pack: Pack) -> Floats:
        """1 for a bag that enters the box, else minus its nearest instance's total distance outside."""
        distances = outside(pack, self.low_, self.high_)
        return np.where(distances == 0, 1.0, -np.log1p(distances / self.spread_))


class AllPositiveAPR(Rectangle):
    """The smallest box around every instance of every positive bag."""

    def _fit(self, pack: Pack, labels: Floats) -> None:
        positives = pack.only(labels == 1).instances
        self.low_, self.high_, self.spread_ = positives.min(axis=0), positives.max(axis=0), spread(pack)
