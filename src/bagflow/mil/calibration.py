"""Fitting slopes, offsets and the weights of a combination to out-of-fold scores.

Each has a weak prior, so that a handful of patients, or classes that separate perfectly, still give finite
values. Slopes are always positive: calibration never turns a model's ranking around.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from bagflow.mil.estimator import Split
from bagflow.tasks import Calibration, Task
from bagflow.tasks.lazy import Array, Floats

SLOPE_SPREAD = 1.0
"""The prior deviation of a slope's logarithm around 0."""
OFFSET_SPREAD = 10.0
BOUND = 30.0
MAX_STRETCH = 1.5


@dataclass(frozen=True)
class InnerScores:
    """Every member's scores of the training bags."""

    scores: Floats
    """(members, bags, outputs)"""
    unseen_by: Array
    """(bags,): the member that did not learn from each bag."""

    @classmethod
    def of(cls, scores: Floats, splits: Sequence[Split]) -> Self:
        unseen_by = np.zeros(scores.shape[1], np.intp)
        for member, split in enumerate(splits):
            unseen_by[split.val] = member
        return cls(scores, unseen_by)

    @property
    def out_of_fold(self) -> Floats:
        return np.asarray(self.scores[self.unseen_by, np.arange(len(self.unseen_by))])

    @property
    def stretch(self) -> float:
        """Return how much more a difference in the members' mean score says than one in a single member's.

        An out-of-fold score carries one member's noise, which flattens the slope that is fitted to it. A new
        bag gets the mean, in which most of that noise cancels. This is the usual correction for attenuation.
        """
        if (members := len(self.scores)) < 3:
            return 1.0
        scores = self.scores
        if scores.shape[2] > 1:  # only the differences between classes count
            scores = scores - scores.mean(2, keepdims=True)
        seen = (np.arange(members)[:, None] != self.unseen_by)[:, :, None]
        noise = scores.var(0, ddof=1, where=seen).mean()
        total = InnerScores(scores, self.unseen_by).out_of_fold.var(0).mean() + 1e-12
        return float(1 / max(1 - noise * (1 - 1 / members) / total, 1 / MAX_STRETCH))


def calibrate(task: Task, inner: InnerScores, y: Array) -> Calibration:
    """Fit one slope and the task's offsets to the out-of-fold scores, and set the operating point."""
    scores, stretch = inner.out_of_fold, inner.stretch
    (slope,), offsets = _fit(task, scores[None], y, spread=1)
    offsets, reference = task.operating_point(slope * scores, y, offsets)
    shift = slope * (1 - stretch) * scores.mean(0)
    return Calibration(
        slope=slope * stretch, shift=shift.tolist(), offsets=offsets.tolist(), reference=reference.tolist()
    )


def combination_weights(task: Task, scores: Floats, y: Array, spread: float) -> Floats:
    """Weigh (models, bags, outputs) scores, starting from an equal share for each calibrated model.

    `spread` is the prior deviation of a weight's logarithm: how readily the patients overrule equal shares.
    """
    shares = np.concatenate([_fit(task, of_model[None], y, spread=1)[0] for of_model in scores]) / len(scores)
    return shares * _fit(task, shares[:, None, None] * scores, y, spread)[0]


def _fit(task: Task, scores: Floats, y: Array, spread: float) -> tuple[Floats, Floats]:
    count, initial = len(scores), task.initial_offsets(y)

    def cost(parameters: Floats) -> float:
        logs, shifts = parameters[:count], parameters[count:]
        prior = (logs.mean() / SLOPE_SPREAD) ** 2 + count * logs.var() / spread**2
        prior += shifts @ shifts / OFFSET_SPREAD**2
        combined = np.tensordot(np.exp(logs), scores, 1)
        return float(prior / 2 - task.log_likelihood(combined, y, initial + shifts))

    start = np.zeros(count + len(initial))
    best = minimize(cost, start, method="L-BFGS-B", bounds=[(-BOUND, BOUND)] * len(start)).x
    return np.exp(best[:count]), initial + best[count:]
