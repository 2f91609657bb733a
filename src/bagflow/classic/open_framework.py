"""The open framework of Huang, Chen and Shyu, and the multi-instance network that softens its maximum."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from bagflow.classic.base import BinaryClassifier
from bagflow.classic.hypotheses import Exponential, Hypothesis, ThreeLayerNetwork
from bagflow.classic.optimisers import BackPropagation, Optimiser, QuasiNewton
from bagflow.classic.pack import Floats, Pack
from bagflow.errors import InputError
from bagflow.mil.estimator import Bags


def _is_graded(y: ArrayLike) -> bool:
    labels = np.asarray(y)
    return labels.dtype.kind == "f" and bool((labels % 1 != 0).any())


@dataclass(eq=False, repr=False)
class OpenMIL(BinaryClassifier):
    """Minimises the squared error between each bag's label and its highest instance score.

    Labels are two classes, or degrees in [0, 1], which the second column of `predict_proba` then estimates.
    The defaults are the paper's pair, `Exponential()` and `QuasiNewton()`.
    """

    hypothesis: Hypothesis | None = None
    optimiser: Optimiser | None = None
    random_state: int = 0

    def score(self, bags: Bags, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, where a degree above 0.5 counts as positive."""
        return float(super().score(bags, np.asarray(y) > 0.5 if _is_graded(y) else y, sample_weight))

    def _encode(self, y: ArrayLike) -> Floats:
        if not _is_graded(y):
            return super()._encode(y)
        degrees = np.asarray(y, np.float64)
        if not ((degrees >= 0) & (degrees <= 1)).all():
            raise InputError("Labels must be two classes, or degrees between 0 and 1.")
        self.classes_ = np.array([0, 1])
        return degrees

    def _parts(self) -> tuple[Hypothesis, Optimiser]:
        return self.hypothesis or Exponential(), self.optimiser or QuasiNewton()

    def _fit(self, pack: Pack, labels: Floats) -> None:
        self.hypothesis_, optimiser = self._parts()
        rng = np.random.default_rng(self.random_state)
        start = self.hypothesis_.start(pack.instances, labels[pack.owners], rng)
        self.theta_ = optimiser(partial(self._error, pack, labels), start)

    def _error(self, pack: Pack, labels: Floats, theta: Floats) -> tuple[float, Floats]:
        outputs, slopes = self._pool(pack, self.hypothesis_.score(theta, pack.instances))
        misses, rows = outputs - labels, np.flatnonzero(slopes)
        weights = 2 * misses[pack.owners[rows]] * slopes[rows] / len(pack)
        return float(np.mean(misses**2)), self.hypothesis_.gradient(theta, pack.instances[rows], weights)

    def _pool(self, pack: Pack, scores: Floats) -> tuple[Floats, Floats]:
        """Return each bag's output, and its derivative with respect to each instance's score."""
        top, slopes = pack.top(scores), np.zeros(len(scores))
        slopes[top] = 1
        return scores[top], slopes

    def _margins(self, pack: Pack) -> Floats:
        outputs, _ = self._pool(pack, self.hypothesis_.score(self.theta_, pack.instances))
        return np.asarray(logit(outputs.clip(1e-15, 1 - 1e-15)))


@dataclass(eq=False, repr=False)
class MultiInstanceNetwork(OpenMIL):
    """Ramon and De Raedt's network: a bag's output is log(sum(exp(sharpness * scores))) / sharpness."""

    sharpness: float = 20.0

    def _parts(self) -> tuple[Hypothesis, Optimiser]:
        return self.hypothesis or ThreeLayerNetwork(), self.optimiser or BackPropagation()

    def _pool(self, pack: Pack, scores: Floats) -> tuple[Floats, Floats]:
        highest = pack.max(scores)
        shares = np.exp(self.sharpness * (scores - highest[pack.owners]))
        totals = pack.sum(shares)
        return highest + np.log(totals) / self.sharpness, shares / totals[pack.owners]
