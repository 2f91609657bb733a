"""Predicting one of several classes."""

from collections.abc import Sequence
from math import ceil
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from bagflow.tasks.base import Calibration, Task, class_columns, class_numbers
from bagflow.tasks.lazy import Array, Floats, Tensor, np, special, torch

CLASS_METRICS = (
    *("auroc", "auprc", "accuracy", "balanced_accuracy", "f1", "sensitivity", "specificity"),
    *("brier", "calibration_error", "ppv", "npv", "calibration_slope"),
)


class Classification(Task):
    """Classes with no order. Answers are probabilities, and the call weighs every class alike.

    Parameters
    ----------
    names
        The classes. A study puts the negative one first, the positive one last, and the rest by name.
    negative
        The class with no finding, if there is one.
    positive
        Of two classes, the one that metrics are about.
    sensitivity
        The share of the positive class that the call should find, in place of the balanced call.
    prevalence
        The share of the positive class where the model will be used. By default, that of the training bags.

    Examples
    --------
    >>> task = Classification(names=("MSS", "MSI"), negative="MSS", positive="MSI", sensitivity=0.95)
    """

    kind: Literal["classification"] = "classification"
    names: tuple[str, ...]
    negative: str | None = None
    positive: str | None = None
    sensitivity: float | None = Field(default=None, gt=0, lt=1)
    prevalence: float | None = Field(default=None, gt=0, lt=1)
    answer_settings: ClassVar[set[str]] = {"positive", "sensitivity", "prevalence"}
    instance_column: ClassVar[str] = "probability"

    @model_validator(mode="after")
    def _names_its_own_classes(self) -> Self:
        for key, name in (("negative", self.negative), ("positive", self.positive)):
            if name is not None and name not in self.names:
                raise ValueError(f"`{key}` is `{name}`, but the classes are {', '.join(self.names)}")
        if (self.sensitivity or self.prevalence) and not self.is_binary:
            raise ValueError("`sensitivity` and `prevalence` need two classes, of which one is `positive`")
        return self

    @property
    def is_binary(self) -> bool:
        """Whether there are two classes, and one of them is the positive one."""
        return len(self.names) == 2 and self.positive is not None

    @property
    def positives_needed(self) -> int:
        """The fewest training positives that can set the threshold: the lowest of n finds n / (n + 1)."""
        return ceil(round(self.sensitivity / (1 - self.sensitivity), 6)) if self.sensitivity else 0

    @property
    def metrics(self) -> tuple[str, ...]:
        return (*CLASS_METRICS, *(("calibration_intercept", "observed_expected") if self.is_binary else ()))

    @property
    def plots(self) -> tuple[str, ...]:
        return ("roc", "precision_recall", "calibration", "confusion", *["net_benefit"] * self.is_binary)

    @property
    def instance_title(self) -> str:
        findings = [name for name in self.names if name != self.negative]
        if len(self.names) == 2:
            return f"Probability of {findings[-1]}"
        return "Probability of the likeliest " + ("class" if self.negative is None else "finding")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    @property
    def negative_index(self) -> int | None:
        return None if self.negative is None else self.names.index(self.negative)

    def encode(self, outcomes: Sequence[Any] | Array) -> Array:
        return class_numbers(self.names, outcomes)

    def strata(self, y: Array) -> Array:
        return y

    def targets(self, y: Array) -> Array:
        return y

    def balance(self, y: Array) -> Array:
        return y

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(outputs, targets, reduction="none")

    def instance_score(self, outputs: Tensor) -> Tensor:
        """Return the log-odds of the likeliest finding. Unlike probabilities, they never tie at 1."""
        findings = outputs
        if self.negative_index is not None:
            is_negative = torch.arange(self.n_outputs, device=outputs.device) == self.negative_index
            findings = outputs.masked_fill(is_negative, -torch.inf)
        top, finding = findings.max(-1, keepdim=True)
        return top.squeeze(-1) - outputs.scatter(-1, finding, -torch.inf).logsumexp(-1)

    def initial_offsets(self, y: Array) -> Floats:
        return np.log(self._shares(y))

    def log_likelihood(self, scores: Floats, y: Array, offsets: Floats) -> float:
        return float(special.log_softmax(scores + offsets, axis=1)[np.arange(len(y)), y].sum())

    def operating_point(self, scores: Floats, y: Array, offsets: Floats) -> tuple[Floats, Floats]:
        """The reference is a threshold for each class. The class that most exceeds its own is called."""
        thresholds = self._shares(y)
        if self.prevalence:
            stated = self._pair(self.prevalence)
            offsets, thresholds = offsets + np.log(stated / thresholds), stated
        if self.sensitivity:
            positive = self.names.index(str(self.positive))
            risks = self.predict(scores[y == positive], offsets)[:, positive]
            # The k-th lowest of n positives is expected to miss k / (n + 1) of new ones.
            lowest = np.quantile(risks, 1 - self.sensitivity, method="weibull")
            thresholds = self._pair(float(np.clip(lowest, 1e-12, 1 - 1e-12)))
        return offsets, thresholds

    def uncalibrated(self) -> Calibration:
        count = self.n_outputs
        return Calibration(slope=1, shift=(0,) * count, offsets=(0,) * count, reference=(1 / count,) * count)

    def predict(self, scores: Floats, offsets: Floats) -> Floats:
        return np.asarray(special.softmax(scores + offsets, axis=1))

    def prediction_columns(self, answers: Floats, reference: Floats) -> dict[str, Array]:
        return class_columns(self.names, (answers / reference).argmax(axis=1), answers)

    def threshold(self, reference: Floats) -> float | None:
        return float(reference[1]) if len(self.names) == 2 else None

    def instance_probabilities(self, found: Array, score: Array, offsets: Floats) -> Array:
        return found

    def _shares(self, y: Array) -> Floats:
        counts = np.bincount(y, minlength=self.n_outputs).clip(min=0.5)
        return np.asarray(counts / counts.sum())

    def _pair(self, positive: float) -> Floats:
        return np.array([positive if name == self.positive else 1 - positive for name in self.names])
