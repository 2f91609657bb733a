"""Metrics of classes, and of grades, which are classes in an order."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bagflow.evaluation.calibration import Calibration
from bagflow.evaluation.scored import MIN_BAGS, MIN_RANGE, Scored
from bagflow.evaluation.weighted import Floats, RankCorrelation, Ranking, mean, ratio
from bagflow.tasks import Classification, Task


def classes_measured(task: Task) -> tuple[str, ...]:
    """Name the positive one of two classes. Otherwise name them all, and their metrics are averaged."""
    if isinstance(task, Classification) and task.positive and len(task.classes) == 2:
        return (task.positive,)
    return task.classes


class ScoredClasses(Scored):
    """Each measured class is set against the rest. `only` names one class to measure in their place.

    The prior is two imaginary patients, each spread evenly over every pair of a true class and a call. One is
    called with certainty and one by a hair. Resampling alone cannot show a kind of error that did not happen
    to occur, so its intervals are too short near a perfect score. For the sensitivity and specificity of two
    classes, this prior gives Jeffreys' interval.
    """

    subgroup_metrics: ClassVar[tuple[str, ...]] = ("auroc", "sensitivity", "specificity", "observed_expected")

    def __init__(self, predictions: pd.DataFrame, task: Task, only: str | None = None) -> None:
        super().__init__(predictions, task)
        self._names, count = task.classes, len(task.classes)
        index = {name: number for number, name in enumerate(task.classes)}
        self._measured = [index[name] for name in ([only] if only else classes_measured(task))]
        truth, predicted = (
            np.array([index[name] for name in predictions[c].tolist()]) for c in ("label", "predicted")
        )
        probabilities = np.column_stack([predictions[f"p_{name}"].to_numpy(float) for name in task.classes])

        imaginary_truth, imaginary_calls = np.tile(np.indices((count, count)).reshape(2, -1), 2)
        imaginary_probabilities = np.eye(count)[imaginary_calls]
        imaginary_probabilities[count**2 :] = 1 / count
        sizes = np.bincount(truth, minlength=count)
        self.prior, self.prior_weight = (sizes[imaginary_truth] > 0).astype(float), count**-2
        self.strata, self.events = truth, truth == min(self._measured, key=lambda c: sizes[c])

        self._truth, self._predicted = np.r_[truth, imaginary_truth], np.r_[predicted, imaginary_calls]
        self._probabilities = np.r_[probabilities, imaginary_probabilities]
        # These are (rows, measured classes), and hold 0 or 1.
        self._is = (self._truth[:, None] == self._measured).astype(float)
        self._call = (self._predicted[:, None] == self._measured).astype(float)
        self._tp, self._tn = self._is * self._call, (1 - self._is) * (1 - self._call)

    def auroc(self, weights: Floats) -> Floats:
        return np.asarray(np.mean([ranking.auroc(weights) for ranking in self._rankings], axis=0))

    def auprc(self, weights: Floats) -> Floats:
        return np.asarray(np.mean([ranking.auprc(weights) for ranking in self._rankings], axis=0))

    def accuracy(self, weights: Floats) -> Floats:
        return mean(weights, (self._truth == self._predicted).astype(float))

    def balanced_accuracy(self, weights: Floats) -> Floats:
        is_class = np.eye(len(self._names))[self._truth]
        return _share(weights, is_class * (self._truth == self._predicted)[:, None], is_class)

    def f1(self, weights: Floats) -> Floats:
        return _share(weights, 2 * self._tp, self._is + self._call)

    def sensitivity(self, weights: Floats) -> Floats:
        return _share(weights, self._tp, self._is)

    def specificity(self, weights: Floats) -> Floats:
        return _share(weights, self._tn, 1 - self._is)

    def ppv(self, weights: Floats) -> Floats:
        return _share(weights, self._tp, self._call)

    def npv(self, weights: Floats) -> Floats:
        return _share(weights, self._tn, 1 - self._call)

    def brier(self, weights: Floats) -> Floats:
        """Give half the squared error, summed over the classes. It runs from 0 to 1 for any number."""
        return mean(weights, ((self._probabilities - np.eye(len(self._names))[self._truth]) ** 2).sum(1) / 2)

    def calibration_error(self, weights: Floats) -> Floats:
        return self._calibration(Calibration.error, weights)

    def calibration_slope(self, weights: Floats) -> Floats:
        return self._calibration(Calibration.slope, weights)

    def calibration_intercept(self, weights: Floats) -> Floats:
        return self._calibration(Calibration.intercept, weights)

    def observed_expected(self, weights: Floats) -> Floats:
        return self._calibration(Calibration.observed_expected, weights)

    def collapse_signs(self) -> Iterator[str]:
        truth, predicted = self._truth[: self.bags], self._predicted[: self.bags]
        if self.bags >= MIN_BAGS and np.ptp(self._probabilities[: self.bags], axis=0).max() < MIN_RANGE:
            yield "gives every patient nearly the same probability"
        elif np.ptp(predicted) == 0 and (truth != predicted).sum() >= MIN_BAGS:
            yield f"calls every patient {self._names[predicted[0]]}"

    @staticmethod
    def describe_outcomes(patients: pd.DataFrame, task: Task) -> tuple["pd.Series[Any]", pd.DataFrame]:
        labels = patients["label"].astype(pd.CategoricalDtype(pd.Index(task.classes), ordered=True))
        return labels, labels.to_frame("Outcome")

    @cached_property
    def _rankings(self) -> list[Ranking]:
        return [Ranking(self._truth == c, self._probabilities[:, c]) for c in self._measured]

    @cached_property
    def _calibrations(self) -> list[Calibration]:
        return [Calibration(self._truth == c, self._probabilities[:, c], self.bags) for c in self._measured]

    def _calibration(self, metric: Callable[[Calibration, Floats], Floats], weights: Floats) -> Floats:
        return np.asarray(np.mean([metric(c, weights) for c in self._calibrations], axis=0))


class ScoredGrades(ScoredClasses):
    """Grades count as 0, 1, 2... in the task's order."""

    subgroup_metrics = ("kappa", "spearman", "mae")
    slow_metrics = ("auroc", "auprc", "calibration_slope")

    def __init__(self, predictions: pd.DataFrame, task: Task) -> None:
        super().__init__(predictions, task)
        # Agreement rests on all patients, and a grade that only one has must not undo the paired test.
        self.strata, self.events = np.zeros(self.bags, np.intp), None

    def kappa(self, weights: Floats) -> Floats:
        """Give Cohen's kappa with quadratic weights."""
        truth, predicted = (grades - float(self._truth[0]) for grades in (self._truth, self._predicted))
        by_chance = mean(weights, truth**2 + predicted**2) - 2 * mean(weights, truth) * mean(
            weights, predicted
        )
        return 1 - ratio(mean(weights, (truth - predicted) ** 2), by_chance)

    def spearman(self, weights: Floats) -> Floats:
        """Correlate the true grade with the expected one, which keeps what rounding to a call would lose."""
        return self._rank_correlation(weights)

    def mae(self, weights: Floats) -> Floats:
        return mean(weights, abs(self._truth - self._predicted).astype(float))

    @cached_property
    def _rank_correlation(self) -> RankCorrelation:
        expected = (self._probabilities * np.arange(len(self._names))).sum(1)
        return RankCorrelation(self._truth.astype(float), expected)


def _share(weights: Floats, part: Floats, whole: Floats) -> Floats:
    """Divide one count by another for each class, and average over the classes."""
    return np.asarray(ratio(weights @ part, weights @ whole).mean(1))
