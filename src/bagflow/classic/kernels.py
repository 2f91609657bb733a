"""Support vector machines on kernels between whole bags."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit
from sklearn import config_context
from sklearn.svm import SVC

from bagflow.classic.base import BinaryClassifier, inner_folds
from bagflow.classic.pack import Floats, Pack

BLOCK_VALUES = 2**20
"""Distances held at a time, so that memory does not grow with the square of a bag."""


class SetKernel:
    """Sums of weight(a) * weight(b) * exp(-gamma * mean((a - b)²)) over pairs from two bags, by gamma."""

    def __init__(self, pack: Pack, weights: Floats, gammas: Sequence[float]) -> None:
        self.pack, self.weights, self.gammas = pack, weights.astype(np.float32), gammas
        self.x = (pack.instances / np.sqrt(pack.instances.shape[1])).astype(np.float32)
        self.squares = np.square(self.x).sum(axis=1)

    def sums(self, bag: int, other: "SetKernel", first: int, stop: int) -> Floats:
        """Compare one of these bags with a run of the other's, giving (gammas, bags)."""
        starts = other.pack.starts[first:stop]
        columns = slice(starts[0], starts[-1] + other.pack.sizes[stop - 1])
        totals = np.zeros((len(self.gammas), columns.stop - columns.start))
        of_bag = np.arange(self.pack.sizes[bag]) + self.pack.starts[bag]
        for rows in np.array_split(of_bag, 1 + len(of_bag) * totals.shape[1] // BLOCK_VALUES):
            closeness = 2 * self.x[rows] @ other.x[columns].T
            closeness -= self.squares[rows, None]
            closeness -= other.squares[columns]
            for total, gamma in zip(totals, self.gammas, strict=True):
                # The clip keeps clear of denormal numbers, which are slow, and of rounding above zero.
                total += self.weights[rows] @ np.exp((gamma * closeness).clip(-50, 0))
        return np.add.reduceat(totals * other.weights[columns], starts - starts[0], axis=1)

    def among_own(self) -> tuple[Floats, Floats]:
        """Return the (gammas, bags, bags) kernel with a unit diagonal, and the norms that made it so."""
        count = len(self.pack)
        sums = np.empty((len(self.gammas), count, count))
        for bag in range(count):
            sums[:, bag, bag:] = sums[:, bag:, bag] = self.sums(bag, self, bag, count)
        norms = np.sqrt(sums.diagonal(axis1=1, axis2=2))
        return sums / norms[:, :, None] / norms[:, None, :], norms

    def against(self, other: "SetKernel", other_norms: Floats) -> Floats:
        """Return the (gammas, bags, the other's bags) kernel, normalised in the same way."""
        rows = (
            self.sums(bag, other, 0, len(other.pack)) / np.sqrt(self.sums(bag, self, bag, bag + 1))
            for bag in range(len(self.pack))
        )
        return np.stack([row / other_norms for row in rows], axis=1)


@dataclass(eq=False, repr=False)
class MIKernel(BinaryClassifier):
    """Gärtner et al. (2002): every instance of a bag counts alike.

    One of `gammas` (each divided by the number of features) and one of `costs` are chosen by
    cross-validation within the training bags.
    """

    gammas: Sequence[float] = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)
    costs: Sequence[float] = (1.0, 10.0, 100.0)
    inner_folds: int = 5
    random_state: int = 0

    def _weights(self, pack: Pack) -> Floats:
        return np.ones(len(pack.instances))

    def _fit(self, pack: Pack, labels: Floats) -> None:
        weights = self._weights(pack)
        grams, norms = SetKernel(pack, weights, self.gammas).among_own()
        best, self.cost_ = self._choose(grams, labels)
        self.gamma_, self.norms_ = self.gammas[best], norms[[best]]
        self.kernel_ = SetKernel(pack, weights, [self.gamma_])
        self.svm_ = SVC(C=self.cost_, kernel="precomputed").fit(grams[best], labels)

    def _choose(self, grams: Floats, labels: Floats) -> tuple[int, float]:
        folds = inner_folds(labels, self.inner_folds, self.random_state)

        def errors(candidate: tuple[int, float]) -> float:
            gram, margins = grams[candidate[0]], np.zeros(len(labels))
            for held in folds:
                known = gram[:, ~held]
                svm = SVC(C=candidate[1], kernel="precomputed").fit(known[~held], labels[~held])
                margins[held] = known[held][:, svm.support_] @ svm.dual_coef_[0] + svm.intercept_
            # Counted softly: on a hundred bags the plain count is mostly ties and noise.
            return float(expit(-6 * margins * (2 * labels - 1)).sum())

        with config_context(assume_finite=True, skip_parameter_validation=True):
            return min(product(range(len(grams)), self.costs), key=errors)

    def _margins(self, pack: Pack) -> Floats:
        gram = SetKernel(pack, self._weights(pack), [self.gamma_]).against(self.kernel_, self.norms_)[0]
        return np.asarray(self.svm_.decision_function(gram))


class MIGraph(MIKernel):
    """Zhou, Sun and Li (2009): instances nearer than their bag's mean distance share their weight."""

    def _weights(self, pack: Pack) -> Floats:
        def links(bag: Floats) -> Floats:
            distances = pdist(bag)
            return np.asarray(
                1 + squareform(distances < distances.sum() / max(len(distances), 1)).sum(axis=1)
            )

        return 1 / np.concatenate([links(bag) for bag in pack.bags()])
