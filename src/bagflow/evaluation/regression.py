"""Metrics of a predicted measurement, in the sheet's units."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bagflow.evaluation.scored import MIN_BAGS, MIN_RANGE, Scored
from bagflow.evaluation.weighted import Floats, RankCorrelation, mean, ratio
from bagflow.tasks import Regression


class ScoredValues(Scored):
    """The baseline gives every bag the mean of the patients that its model was trained on."""

    subgroup_metrics = ("mae", "r2", "spearman")

    def __init__(self, predictions: pd.DataFrame, task: Regression) -> None:
        super().__init__(predictions, task)
        self._truth, self._predicted, self._baseline = (
            predictions[column].to_numpy(float) for column in ("label", "predicted", "training_mean")
        )

    def mae(self, weights: Floats) -> Floats:
        return mean(weights, abs(self._predicted - self._truth))

    def rmse(self, weights: Floats) -> Floats:
        return np.sqrt(mean(weights, (self._predicted - self._truth) ** 2))

    def r2(self, weights: Floats) -> Floats:
        """Give 1 - SSE / SST. Unlike a squared correlation, it falls with bias, and can be negative."""
        shifted = self._truth - np.median(self._truth)  # so that large values lose no precision
        return 1 - ratio(self.rmse(weights) ** 2, mean(weights, shifted**2) - mean(weights, shifted) ** 2)

    def spearman(self, weights: Floats) -> Floats:
        return self._rank_correlation(weights)

    def mae_baseline(self, weights: Floats) -> Floats:
        return mean(weights, abs(self._baseline - self._truth))

    def rmse_baseline(self, weights: Floats) -> Floats:
        return np.sqrt(mean(weights, (self._baseline - self._truth) ** 2))

    def collapse_signs(self) -> Iterator[str]:
        if self.bags >= MIN_BAGS and np.ptp(self._predicted) < MIN_RANGE * self._truth.std():
            yield "gives every patient nearly the same value"

    @staticmethod
    def describe_outcomes(patients: pd.DataFrame, task: Regression) -> tuple[None, pd.DataFrame]:
        return None, patients["label"].astype(float).to_frame("Outcome")

    @cached_property
    def _rank_correlation(self) -> RankCorrelation:
        return RankCorrelation(self._truth, self._predicted)
