"""Predicting one of several ordered classes, such as a grade."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from bagflow.tasks.base import Task, class_columns, class_numbers
from bagflow.tasks.classification import CLASS_METRICS
from bagflow.tasks.lazy import Array, Floats, Tensor, np, special, torch

OPEN_END = 30.0
"""Stands for the infinite cut points below the first grade and above the last."""


class Ordinal(Task):
    """Ordered classes, as one score and a cut point between each two (the cumulative logit model).

    Parameters
    ----------
    names
        The classes, from the lowest to the highest.

    Examples
    --------
    >>> task = Ordinal(names=("G1", "G2", "G3", "G4"))
    """

    kind: Literal["ordinal"] = "ordinal"
    names: tuple[str, ...]
    negative: ClassVar[None] = None
    positive: ClassVar[None] = None
    instance_column: ClassVar[str] = "probability"

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("kappa", "spearman", "mae", *CLASS_METRICS)

    @property
    def plots(self) -> tuple[str, ...]:
        return ("confusion", "roc", "calibration")

    @property
    def instance_title(self) -> str:
        return f"Towards {self.names[-1]} (0.5: a typical patient)"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    def encode(self, outcomes: Sequence[Any] | Array) -> Array:
        return class_numbers(self.names, outcomes)

    def strata(self, y: Array) -> Array:
        return y

    def targets(self, y: Array) -> Array:
        """Return the cut points below and above each bag's class. Calibration fits them again."""
        cuts = np.r_[-OPEN_END, self.initial_offsets(y), OPEN_END]
        return np.column_stack([cuts[y], cuts[y + 1]]).astype(np.float32)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        # The logarithm of a difference of two sigmoids, as a sum that cannot underflow.
        (below, above), softplus = targets.unbind(-1), torch.nn.functional.softplus
        score = outputs[:, 0]
        return softplus(below - score) + softplus(score - above) - (below - above).expm1().neg().log()

    def initial_offsets(self, y: Array) -> Floats:
        counts = np.bincount(y, minlength=len(self.names)).clip(min=0.5)
        return np.asarray(special.logit(counts.cumsum()[:-1] / counts.sum()))

    def log_likelihood(self, scores: Floats, y: Array, offsets: Floats) -> float:
        return float(np.log(self.predict(scores, offsets)[np.arange(len(y)), y] + 1e-12).sum())

    def operating_point(self, scores: Floats, y: Array, offsets: Floats) -> tuple[Floats, Floats]:
        """The reference cuts the expected rank so that each class is called as often as it occurs."""
        shares = np.bincount(y, minlength=len(self.names)).cumsum()[:-1] / len(y)
        ranks = self.predict(scores, offsets) @ np.arange(len(self.names))
        return np.sort(offsets), np.quantile(ranks, shares, method="hazen")

    def predict(self, scores: Floats, offsets: Floats) -> Floats:
        return np.asarray(np.diff(special.expit(np.sort(offsets) - scores), axis=1, prepend=0, append=1))

    def prediction_columns(self, answers: Floats, reference: Floats) -> dict[str, Array]:
        ranks = answers @ np.arange(len(self.names))
        return class_columns(self.names, np.searchsorted(reference, ranks), answers)

    def instance_probabilities(self, found: Array, score: Array, offsets: Floats) -> Array:
        return self.predict(special.logit(score[:, None]), offsets).astype(np.float32)
