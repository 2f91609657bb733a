"""The inside-out rectangle of Dietterich, Lathrop and Lozano-Pérez (1997)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bagflow.classic.base import inner_folds
from bagflow.classic.pack import Floats, Pack
from bagflow.classic.rectangles import Rectangle, beyond, discriminating, outside, spread
from bagflow.mil.estimator import Indices


def grow(positives: Pack) -> tuple[Floats, Floats]:
    """Find the bounds of a small box, by the sum of its sides, that holds an instance of every bag."""
    x = positives.instances
    minimax = np.sort([positives.max(x).min(axis=0), positives.min(x).max(axis=0)], axis=0)
    chosen = np.array([beyond(x, *minimax).clip(0).sum(axis=1).argmin()])
    while len(chosen) < len(positives):
        waiting = np.flatnonzero(~np.isin(positives.owners, positives.owners[chosen]))
        growth = beyond(x[waiting], x[chosen].min(axis=0), x[chosen].max(axis=0)).clip(0).sum(axis=1)
        chosen = _backfit(positives, np.append(chosen, waiting[growth.argmin()]))
    return x[chosen].min(axis=0), x[chosen].max(axis=0)


def _backfit(positives: Pack, chosen: Indices) -> Indices:
    """Swap chosen instances for others of their bags, best swap first, while the box shrinks."""
    slots = np.full(len(positives), -1)
    slots[positives.owners[chosen]] = np.arange(len(chosen))
    rows = np.flatnonzero(slots[positives.owners] >= 0)
    candidates, slot = positives.instances[rows], slots[positives.owners[rows]]
    while True:
        held = positives.instances[chosen]
        ordered = np.sort(held, axis=0)
        # Without an instance, a bound that it holds falls back to the runner-up.
        low = np.where(held == ordered[0], ordered[1], ordered[0])
        high = np.where(held == ordered[-1], ordered[-2], ordered[-1])
        sizes = (np.maximum(high[slot], candidates) - np.minimum(low[slot], candidates)).sum(axis=1)
        best = sizes.argmin()
        if sizes[best] >= (ordered[-1] - ordered[0]).sum() * (1 - 1e-9):
            return chosen
        chosen[slot[best]] = rows[best]


def expand(positives: Floats, low: Floats, high: Floats, tau: float, epsilon: float) -> tuple[Floats, Floats]:
    """Widen each side until only `epsilon` of a kernel density of the positives within it lies outside."""
    within = (positives >= low) & (positives <= high)
    sigma = ((high - low) / (2 * ndtri((1 + tau) / 2))).clip(1e-12)

    def upper_bound(values: Floats, bound: Floats) -> Floats:
        inner, outer = bound, bound + 10 * sigma
        for _ in range(25):
            middle = (inner + outer) / 2
            too_tight = np.mean(ndtr((values - middle) / sigma), axis=0, where=within) > epsilon / 2
            inner, outer = np.where(too_tight, middle, inner), np.where(too_tight, outer, middle)
        return np.asarray(outer)

    return -upper_bound(-positives, -low), upper_bound(positives, high)


@dataclass(eq=False, repr=False)
class IteratedDiscrimAPR(Rectangle):
    """Grows a tight box and drops the features that it does not need, in turn, then widens what is left.

    `margin` is in mean standard deviations of the features; 1.25 of Musk's are about one ångström.
    A kernel centred in a side puts tau of its mass inside it. Of several `taus`, one is chosen by
    cross-validation within the training bags.
    """

    margin: float = 1.25
    taus: Sequence[float] = (0.999, 0.99)
    epsilon: float = 0.01
    inner_folds: int = 3
    random_state: int = 0

    def _fit(self, pack: Pack, labels: Floats) -> None:
        self.spread_ = spread(pack)
        errors = np.zeros(len(self.taus))
        for held in inner_folds(labels, self.inner_folds if len(self.taus) > 1 else 0, self.random_state):
            boxes = self._boxes(pack.only(~held), labels[~held])
            errors += [((outside(pack.only(held), *box) == 0) != labels[held]).sum() for box in boxes]
        best = int(errors.argmin())
        self.tau_, (self.low_, self.high_) = self.taus[best], self._boxes(pack, labels)[best]

    def _boxes(self, pack: Pack, labels: Floats) -> Floats:
        """Return the lower and upper bounds for each tau, (taus, 2, features)."""
        positives, negatives = pack.only(labels == 1), pack.only(labels == 0).instances
        kept = np.arange(negatives.shape[1])
        while True:
            x = positives.instances.take(kept, axis=1)
            low, high = grow(Pack(x, positives.sizes))
            needed = discriminating(beyond(negatives[:, kept], low, high), self.margin * self.spread_)
            if len(needed) in (0, len(kept)):
                break
            kept = kept[needed]
        boxes = np.full((len(self.taus), 2, negatives.shape[1]), [[-np.inf], [np.inf]])
        boxes[:, :, kept] = [expand(x, low, high, tau, self.epsilon) for tau in self.taus]
        return boxes
