"""Strong references that describe each bag by one vector, and hand that to an ordinary classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics.pairwise import euclidean_distances

from bagflow.classic.base import BinaryClassifier
from bagflow.classic.pack import Floats, Pack

CLIP_DEVIATIONS = 2.0
"""A feature that is rarely non-zero would otherwise decide every distance that it enters."""


def statistics(pack: Pack, clip: float = np.inf) -> Floats:
    """Return each bag's minimum, maximum and mean of every feature."""
    x = pack.instances.clip(-clip, clip)
    return np.hstack([pack.min(x), pack.max(x), pack.mean(x)])


class LeaveOneOutRidge:
    """Gaussian kernel ridge regression on signs, with the width and penalty of least leave-one-out loss."""

    def __init__(self, x: Floats, signs: Floats, gammas: Sequence[float], penalties: Sequence[float]) -> None:
        distances = euclidean_distances(x, squared=True)
        candidates = []
        for gamma in np.divide(gammas, distances.mean() or 1):
            values, vectors = np.linalg.eigh(self._kernel(distances, gamma))
            for penalty in penalties:
                weights = vectors @ (signs @ vectors / (values + penalty))
                left_out = signs - weights / (vectors**2 @ (1 / (values + penalty)))
                candidates.append((np.square((1 - left_out * signs).clip(0)).mean(), gamma, weights))
        self.x = x
        self.loss, self.gamma, self.weights = min(candidates, key=lambda candidate: candidate[0])

    @staticmethod
    def _kernel(distances: Floats, gamma: float) -> Floats:
        return 1 + np.exp(-gamma * distances)  # the 1 is the intercept

    def predict(self, x: Floats) -> Floats:
        distances = euclidean_distances(x, self.x, squared=True)
        return np.asarray(self._kernel(distances, self.gamma) @ self.weights)


@dataclass(eq=False, repr=False)
class BagTrees(BinaryClassifier):
    """Extra trees on each bag's minima, maxima and means."""

    trees: int = 200
    random_state: int = 0

    def _grow(self, vectors: Floats, labels: Floats) -> ExtraTreesClassifier:
        return ExtraTreesClassifier(self.trees, random_state=self.random_state).fit(vectors, labels)

    @staticmethod
    def _vote(forest: ExtraTreesClassifier, vectors: Floats) -> Floats:
        return np.asarray(2 * forest.predict_proba(vectors)[:, 1] - 1)

    def _fit(self, pack: Pack, labels: Floats) -> None:
        self.forest_ = self._grow(statistics(pack), labels)

    def _margins(self, pack: Pack) -> Floats:
        return self._vote(self.forest_, statistics(pack))


@dataclass(eq=False, repr=False)
class Blend(BagTrees):
    """The sum of three votes from about -1 to 1: `BagTrees`, kernel ridge on the same statistics, and extra
    trees on a bag's distances to training instances, of which each bag lends at most `prototypes_per_bag`.
    """

    prototypes_per_bag: int = 16
    gammas: Sequence[float] = (0.25, 0.5, 1.0, 2.0, 4.0)
    penalties: Sequence[float] = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)

    def _fit(self, pack: Pack, labels: Floats) -> None:
        super()._fit(pack, labels)
        rng = np.random.default_rng(self.random_state)
        self.prototypes_ = np.vstack([rng.permutation(bag)[: self.prototypes_per_bag] for bag in pack.bags()])
        self.distance_forest_ = self._grow(self._distances(pack), labels)
        vectors = statistics(pack, CLIP_DEVIATIONS)
        self.ridge_ = LeaveOneOutRidge(vectors, 2 * labels - 1, self.gammas, self.penalties)

    def _distances(self, pack: Pack) -> Floats:
        squares = np.square(self.prototypes_).sum(axis=1)
        each = (euclidean_distances(bag, self.prototypes_, Y_norm_squared=squares) for bag in pack.bags())
        return np.array([distances.min(axis=0) for distances in each])

    def _margins(self, pack: Pack) -> Floats:
        by_distances = self._vote(self.distance_forest_, self._distances(pack))
        return super()._margins(pack) + by_distances + self.ridge_.predict(statistics(pack, CLIP_DEVIATIONS))
