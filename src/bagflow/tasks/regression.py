"""Predicting a measurement."""

from collections.abc import Sequence
from typing import Any, Literal

from bagflow.tasks.base import Task, quantile_groups
from bagflow.tasks.lazy import Array, Floats, Tensor, np, torch

STRATA = 5
MARGIN = 0.1
"""How far beyond the training values a prediction may lie, as a share of their range."""


class Regression(Task):
    """A number. Models learn it standardised, under the Huber loss, and answer in its own units.

    Examples
    --------
    >>> task = Regression()
    """

    kind: Literal["regression"] = "regression"

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("mae", "rmse", "r2", "spearman", "mae_baseline", "rmse_baseline")

    @property
    def plots(self) -> tuple[str, ...]:
        return ("scatter",)

    @property
    def instance_title(self) -> str:
        return "Towards a higher value (0.5: a typical patient)"

    def encode(self, outcomes: Sequence[Any] | Array) -> Array:
        y = np.asarray(outcomes, np.float64)
        if y.ndim != 1 or not np.isfinite(y).all():
            raise ValueError("regression needs one finite number for each bag")
        return y

    def strata(self, y: Array) -> Array:
        return quantile_groups(y, STRATA)

    def targets(self, y: Array) -> Array:
        return np.asarray((y - y.mean()) / _deviation(y), np.float32)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return torch.nn.functional.huber_loss(outputs[:, 0], targets.to(outputs.dtype), reduction="none")

    def initial_offsets(self, y: Array) -> Floats:
        return np.zeros(1)

    def log_likelihood(self, scores: Floats, y: Array, offsets: Floats) -> float:
        """Assume normal errors, of the variance that fits best."""
        errors = (y - y.mean()) / _deviation(y) - scores[:, 0] - offsets[0]
        return float(-len(y) / 2 * np.log(np.mean(errors**2) + 1e-6))

    def operating_point(self, scores: Floats, y: Array, offsets: Floats) -> tuple[Floats, Floats]:
        """The offsets lead back to the outcome's units and bound it. The reference is the training mean."""
        margin = MARGIN * np.ptp(y)
        return np.array(
            [y.mean() + _deviation(y) * offsets[0], _deviation(y), y.min() - margin, y.max() + margin]
        ), np.array([y.mean()])

    def predict(self, scores: Floats, offsets: Floats) -> Floats:
        return np.asarray((offsets[0] + offsets[1] * scores).clip(offsets[2], offsets[3]))

    def prediction_columns(self, answers: Floats, reference: Floats) -> dict[str, Array]:
        return {"predicted": answers[:, 0], "training_mean": np.full(len(answers), reference[0])}

    def score(self, predicted: Array, y: Array) -> float:
        return float(1 - np.mean((predicted - y) ** 2) / _deviation(y) ** 2)


def _deviation(y: Array) -> float:
    return float(y.std()) or 1.0
