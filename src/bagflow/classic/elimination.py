"""The rectangles that start from every positive instance, shrink, and keep few bounds (GFS).

An upper bound on -x is a lower bound on x, so instances are laid out as [x, -x] and all bounds are upper.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bagflow.classic.pack import Floats, Mask, Pack
from bagflow.classic.rectangles import Rectangle, discriminating, spread

BINS_PER_BANDWIDTH = 8


def densities(values: Floats) -> Floats:
    """Estimate the density at each value, by a binned Gaussian kernel with Silverman's bandwidth."""
    bandwidth = 1.06 * (values.std() or 1) * len(values) ** -0.2
    bins = np.rint((values - values.min()) / bandwidth * BINS_PER_BANDWIDTH).astype(np.intp)
    shares = gaussian_filter1d(np.bincount(bins) / len(values), BINS_PER_BANDWIDTH, mode="constant")
    return np.asarray(shares[bins] * BINS_PER_BANDWIDTH / bandwidth)


@dataclass(eq=False, repr=False)
class GFSAllPositiveAPR(Rectangle):
    """The box around all positive instances, cut down to the few bounds that exclude the negatives.

    A bound gets credit for a negative only if that lies `margin` mean standard deviations beyond it, or
    further than beyond any other. With 0, any distance counts.
    """

    margin: float = 1.25

    def _shrink(self, positives: Pack, negatives: Floats) -> Floats:
        return np.asarray(positives.instances.max(axis=0))

    def _fit(self, pack: Pack, labels: Floats) -> None:
        self.spread_ = spread(pack)
        mirrored = Pack(np.hstack([pack.instances, -pack.instances]), pack.sizes)
        negatives = mirrored.only(labels == 0).instances
        bounds = self._shrink(mirrored.only(labels == 1), negatives)
        needed = discriminating(negatives - bounds, self.margin * self.spread_)
        kept = np.full_like(bounds, np.inf)
        kept[needed] = bounds[needed]
        self.high_, self.low_ = kept.reshape(2, -1) * [[1], [-1]]


class GFSElimCountAPR(GFSAllPositiveAPR):
    """First moves bounds in past the negatives inside, each time by the cut that loses fewest positives."""

    def _losses(self, positives: Pack) -> tuple[Floats, Floats]:
        """Return each instance's cost of exclusion by each bound, and how much it lowers a bag mate's."""
        return np.ones_like(positives.instances), np.zeros_like(positives.instances)

    def _shrink(self, positives: Pack, negatives: Floats) -> Floats:
        x, owners = positives.instances, positives.owners
        bounds = x.max(axis=0)
        inside = negatives[(negatives <= bounds).all(axis=1)]
        loss, relief = self._losses(positives)
        alive, remaining = np.ones(len(x), bool), np.ones(len(inside), bool)
        # A bound's cut passes its outermost negative, and takes the living positives that are as far out.
        edges, stale = np.empty_like(bounds), np.ones(len(bounds), bool)
        taken: Mask = np.empty(x.shape, bool)
        taken_loss = np.empty_like(bounds)
        taken_by_bag, spared_relief = np.empty((2, len(positives), len(bounds)))
        while remaining.any():
            edges[stale] = inside[:, stale][remaining].max(axis=0)
            taken[:, stale] = fresh = (x[:, stale] >= edges[stale]) & alive[:, None]
            taken_loss[stale] = (fresh * loss[:, stale]).sum(axis=0)
            taken_by_bag[:, stale] = positives.sum(fresh.astype(np.float64))
            spared_relief[:, stale] = positives.sum((alive[:, None] & ~fresh) * relief[:, stale])

            cut = (taken_loss - (taken_by_bag * spared_relief).sum(axis=0)).argmin()
            lost = np.flatnonzero(taken[:, cut] & alive)
            alive[lost] = False
            if not alive.any():
                break
            for row in lost:
                taken_loss -= taken[row] * loss[row]
                taken_by_bag[owners[row]] -= taken[row]
                spared_relief[owners[row]] -= ~taken[row] * relief[row]

            bounds[cut] = x[alive, cut].max()
            excluded = remaining & (inside[:, cut] > bounds[cut])
            remaining &= ~excluded
            stale = (inside[excluded] == edges).any(axis=0)
        return np.asarray(bounds)


@dataclass(eq=False, repr=False)
class GFSElimKdeAPR(GFSElimCountAPR):
    """An instance costs `alpha` times its density on the cut feature, less that of bag mates spared."""

    alpha: float = 10.0

    def _losses(self, positives: Pack) -> tuple[Floats, Floats]:
        features, _ = np.hsplit(positives.instances, 2)
        density = np.tile(np.apply_along_axis(densities, 0, features), 2)
        return self.alpha * density, density
