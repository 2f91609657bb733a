"""The base of every model that a study trains: members on inner folds, calibrated on what they held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from bagflow.mil.bag import AnyBags, Bag, as_bag
from bagflow.mil.calibration import InnerScores, calibrate
from bagflow.mil.estimator import BagClassifier, Split
from bagflow.mil.explanation import Explanation
from bagflow.mil.outcomes import AUTO, inner_splits, task_for
from bagflow.tasks import Calibration, Task

Floats = NDArray[np.float64]
NOT_SAVED = ("task", "negative", "device", "cache_gb")


@dataclass(kw_only=True, eq=False, repr=False)
class CrossFitted(BagClassifier):
    """A scikit-learn estimator over bags, for any task.

    `fit` trains one member for each inner fold, on the other folds. So every bag is learnt from, and also
    has a score from a member that never saw it. Those scores alone set the calibration and the thresholds.
    A new bag gets the calibrated mean of the members' scores.

    Parameters
    ----------
    task
        What to predict: a `Task`, "regression" or "survival". By default, the classes of `y`.
    negative
        The label of the class with no finding, or None. By default it is recognised as in a sheet.
    validation
        The share of bags in each inner fold. With 0 there is one member, which learns from all bags. Its
        class probabilities are then left uncalibrated, and other answers are calibrated on those bags.
    seed
        Decides the inner folds and the starting weights.
    device
        "auto", "cpu" or "cuda".

    Examples
    --------
    >>> model = MODELS["attmil"](task="survival").fit(bags, times_and_events, groups=patients)
    >>> model.predict(new_bags)
    """

    task: Task | str | None = None
    negative: Any = AUTO
    validation: float = 0.2
    seed: int = 0
    device: str = "auto"

    def fit(
        self, bags: AnyBags, y: ArrayLike, groups: ArrayLike | None = None, checkpoints: Path | None = None
    ) -> Self:
        """Learn from bags and their outcomes.

        Bags of one of `groups`, such as a patient's, stay in one inner fold. `checkpoints` is a folder for
        this very fit: given it again after a kill, training resumes.
        """
        if len(outcomes := np.asarray(y)) != len(bags):
            raise ValueError(f"there are {len(bags)} bags but {len(outcomes)} outcomes")
        encoded = self._encode(outcomes)
        splits = inner_splits(self.task_.strata(encoded), groups, self.validation, self.seed)
        self.inner_ = self.learn(bags, encoded, splits, checkpoints)
        return self.calibrate(encoded)

    def calibrate(self, y: NDArray[Any]) -> Self:
        """Set the calibration and thresholds, given the training bags' encoded outcomes."""
        as_it_is = None if self.validation else self.task_.uncalibrated()
        self.calibration_: Calibration = as_it_is or calibrate(self.task_, self.inner_, y)
        return self

    def predict_columns(self, bags: AnyBags) -> dict[str, NDArray[Any]]:
        """Return the columns of a study's predictions.csv, such as `predicted` and `p_<class>`, or `risk`."""
        return self.task_.prediction_columns(self._answers(bags), np.array(self.calibration_.reference))

    def predict(self, bags: AnyBags) -> NDArray[Any]:
        """Return each bag's class, value or risk. A class is called by the thresholds, not by p > 0.5."""
        check_is_fitted(self)
        predicted = next(iter(self.predict_columns(bags).values()))
        return np.asarray(self.classes_[self.task_.encode(predicted)]) if self.task_.classes else predicted

    def predict_proba(self, bags: AnyBags) -> Floats:
        """Return (bags, classes), in the order of `classes_`."""
        check_is_fitted(self)
        if not self.task_.classes:
            raise ValueError(f"{self.task_.kind} has no classes; use `predict` or `predict_columns`")
        return self._answers(bags)

    def explain(self, bags: AnyBags) -> Iterator[Explanation]:
        """Yield each bag's answer, with its instances' scores, attention, clusters and representatives."""
        check_is_fitted(self)
        offsets = np.array(self.calibration_.offsets)
        for raw in (self.explain_scores(as_bag(bag)) for bag in bags):
            by_class = self.task_.instance_probabilities(raw.class_probabilities, raw.score, offsets)
            yield replace(raw, answer=self._calibrated(raw.answer[None])[0], class_probabilities=by_class)

    def score(self, bags: AnyBags, y: ArrayLike, sample_weight: None = None) -> float:
        """Return the accuracy of classes, the R² of values, or the C-index of risks."""
        predicted = next(iter(self.predict_columns(bags).values()))
        return self.task_.score(predicted, self.task_.encode(np.asarray(y)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.task, str) or (self.task and not self.task.classes):
            tags.estimator_type, tags.classifier_tags, tags.regressor_tags = (
                "regressor",
                None,
                RegressorTags(),
            )
        return tags

    # What a kind of model provides

    def learn(
        self, bags: AnyBags, y: NDArray[Any], splits: Sequence[Split], checkpoints: Path | None
    ) -> InnerScores:
        """Fit a member to each split's training bags, and return every member's scores of all the bags."""
        raise NotImplementedError

    def scores(self, bags: AnyBags) -> Floats:
        """Return the members' mean scores before calibration, (bags, outputs)."""
        return np.array([self.explain_scores(as_bag(bag)).answer for bag in bags])

    def explain_scores(self, bag: Bag) -> Explanation:
        """Explain one bag, with its scores before calibration as the answer."""
        raise NotImplementedError

    def state(self) -> dict[str, Tensor]:
        """Return the learned arrays."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Return all else that `restore` needs, as plain JSON values."""
        settings = {key: value for key, value in self.get_params().items() if key not in NOT_SAVED}
        threshold = self.task_.threshold(np.array(self.calibration_.reference))
        return {"settings": settings, "calibration": self.calibration_.model_dump(), "threshold": threshold}

    def restore(self, state: dict[str, Tensor], described: dict[str, Any], task: Task) -> Self:
        """Become the model that gave this state and description."""
        self.task_: Task = task
        self.classes_ = np.array(task.classes)
        self.calibration_ = Calibration.model_validate(described["calibration"])
        return self

    def _encode(self, outcomes: NDArray[Any]) -> NDArray[Any]:
        """Settle the task, and encode the outcomes for it."""
        self.task_ = task_for(outcomes, self.task, self.negative)
        encoded = self.task_.encode(outcomes)
        if len(np.unique(encoded, axis=0)) < 2:
            raise ValueError("training needs bags of at least two classes, or two different outcomes")
        labels = {str(label): label for label in outcomes} if self.task_.classes else {}
        self.classes_ = np.array([labels.get(name, name) for name in self.task_.classes])
        return encoded

    def _answers(self, bags: AnyBags) -> Floats:
        return self._calibrated(self.scores(bags))

    def _calibrated(self, scores: Floats) -> Floats:
        fitted = self.calibration_
        return self.task_.predict(fitted.slope * scores + fitted.shift, np.array(fitted.offsets))


def state_with_prefix(prefix: str, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the arrays named `prefix/...`, without the prefix."""
    return {key.partition("/")[2]: value for key, value in state.items() if key.partition("/")[0] == prefix}
