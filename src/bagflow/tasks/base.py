"""What every task provides: how outcomes are encoded, learnt, calibrated and reported.

Shapes: n bags, and K outputs of a model. `y` holds encoded outcomes, and `scores` a model's outputs, (n, K).
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from bagflow.tasks.lazy import Array, Floats, Tensor, np
from bagflow.utils.settings import Settings


class Calibration(Settings):
    """What turns a model's scores into answers. All of it comes from training patients."""

    slope: float
    shift: tuple[float, ...]
    """Calibrated scores are the slope times the scores, plus this."""
    offsets: tuple[float, ...]
    """The task's own parameters, such as intercepts or cut points."""
    reference: tuple[float, ...]
    """What an answer is compared with: thresholds, the training mean, or the baseline hazard."""


class Task(Settings):
    """A kind of outcome. Models are composed with a task, and never test which one it is.

    The defaults here suit a task whose model gives one score, where higher means more.
    """

    kind: str
    columns: ClassVar[tuple[str, ...]] = ("label",)
    """The outcome's columns in predictions.csv, which are also attributes of a sample."""
    answer_settings: ClassVar[set[str]] = set()
    """The fields that only shape answers, so that changing one trains no network again."""
    instance_column: ClassVar[str] = "score"
    """The column of the instances table that a heatmap shows."""

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics. The first leads the report."""
        raise NotImplementedError

    @property
    def plots(self) -> tuple[str, ...]:
        """The names of the figures."""
        raise NotImplementedError

    @property
    def instance_title(self) -> str:
        """The legend of a heatmap."""
        raise NotImplementedError

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that have a `p_<class>` column."""
        return ()

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def negative_index(self) -> int | None:
        """Which output stands for no finding, if any does."""
        return None

    # Outcomes

    def outcome(self, sample: object) -> Any:
        """Return a sample's outcome, as `encode` takes it."""
        values = tuple(getattr(sample, column) for column in self.columns)
        return values if len(values) > 1 else values[0]

    def encode(self, outcomes: Sequence[Any] | Array) -> Array:
        """Turn outcomes into `y`, with one row a bag. Raise ValueError if they are of another kind."""
        raise NotImplementedError

    def strata(self, y: Array) -> Array:
        """Number the groups of similar outcomes that folds should share evenly."""
        raise NotImplementedError

    def counts(self, y: Array) -> dict[str, int]:
        """Count the bags of each class, or whatever else tells how much there is to learn from."""
        return {name: int(np.sum(y == number)) for number, name in enumerate(self.classes)}

    # Training

    def targets(self, y: Array) -> Array:
        """Prepare the training bags' outcomes for `loss`."""
        raise NotImplementedError

    def balance(self, y: Array) -> Array:
        """Number the groups that should weigh the same in the loss, however few their bags."""
        return np.zeros(len(y), np.intp)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return each bag's loss, (B,), from outputs of shape (B, K)."""
        raise NotImplementedError

    def instance_score(self, outputs: Tensor) -> Tensor:
        """Reduce (..., K) outputs to the log-odds that rank instances, for selection and for heatmaps."""
        return outputs[..., 0]

    # Calibration

    def initial_offsets(self, y: Array) -> Floats:
        """Return the offsets that fit `y` when the scores say nothing."""
        return np.zeros(0)

    def log_likelihood(self, scores: Floats, y: Array, offsets: Floats) -> float:
        raise NotImplementedError

    def operating_point(self, scores: Floats, y: Array, offsets: Floats) -> tuple[Floats, Floats]:
        """Return the final offsets and the reference, given calibrated out-of-fold scores."""
        raise NotImplementedError

    def uncalibrated(self) -> Calibration | None:
        """Return the calibration that leaves scores as they are, if they mean something without one."""
        return None

    # Answers

    def predict(self, scores: Floats, offsets: Floats) -> Floats:
        """Turn calibrated scores into answers, one row a bag. Several models' answers may be averaged."""
        raise NotImplementedError

    def prediction_columns(self, answers: Floats, reference: Floats) -> dict[str, Array]:
        """Return the columns of predictions.csv that follow the outcome. The first is the prediction."""
        raise NotImplementedError

    def threshold(self, reference: Floats) -> float | None:
        """Return the probability above which the last of two classes is called, if there is such a one."""
        return None

    def score(self, predicted: Array, y: Array) -> float:
        """Measure predictions for scikit-learn, where higher is better. By default, by their accuracy."""
        return float(np.mean(self.encode(predicted) == y))

    def instance_probabilities(self, found: Array, score: Array, offsets: Floats) -> Array:
        """Return (instances, classes), given the network's own (instances, K) and its 0 to 1 score."""
        return found[:, :0]


def quantile_groups(values: Floats, count: int) -> Array:
    """Number `count` groups of about equal size, from the lowest values up."""
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def class_numbers(names: Sequence[str], labels: Sequence[Any] | Array) -> Array:
    """Return each label's position among the names."""
    numbers = {name: number for number, name in enumerate(names)}
    if unknown := sorted({str(label) for label in labels} - numbers.keys()):
        raise ValueError(f"the labels {unknown[:5]} are not among the classes {list(names)}")
    return np.array([numbers[str(label)] for label in labels], np.intp)


def class_columns(names: Sequence[str], predicted: Array, probabilities: Floats) -> dict[str, Array]:
    columns = {f"p_{name}": probabilities[:, number] for number, name in enumerate(names)}
    return {"predicted": np.array(names, object)[predicted], **columns}
