"""Metrics of predicted risks against censored times. A higher risk always means an earlier event."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bagflow.evaluation.concordance import Concordance
from bagflow.evaluation.scored import MIN_BAGS, MIN_RANGE, Scored
from bagflow.evaluation.weighted import Flags, Floats, mean, ratio, running_total
from bagflow.tasks import Survival


class ScoredRisks(Scored):
    """Metrics at the horizon weight each bag by the inverse of its chance of being followed that long.

    That chance is estimated on these same bags, anew for each weighting, with scikit-survival's conventions.
    The prior is one imaginary event, half concordant and half not, so that a perfect C is not certain.
    """

    subgroup_metrics = ("c_index", "observed_expected")
    slow_metrics = ("uno_c", "brier", "brier_baseline")

    def __init__(self, predictions: pd.DataFrame, task: Survival) -> None:
        super().__init__(predictions, task)
        self._time, self._risk = predictions["time"].to_numpy(float), predictions["risk"].to_numpy(float)
        self._event, self._fold = predictions["event"].to_numpy(bool), pd.factorize(predictions["fold"])[0]
        self.events, self.prior, self.prior_weight = self._event, np.ones(2), 0.5
        if 1 < self._event.sum() < self.bags - 1:
            self.strata = self._event.astype(np.intp)
        self._horizon = task.horizon or np.inf
        self._p_event = predictions["p_event"].to_numpy(float) if task.horizon else np.full(self.bags, np.nan)
        self._order = np.lexsort((~self._event, self._time))
        self._survivors = self._time > self._horizon
        self._cases = self._event & ~self._survivors

    def c_index(self, weights: Floats) -> Floats:
        """Give Harrell's C."""
        return self._with_prior(self._harrell(weights, weights), weights, self._event)

    def uno_c(self, weights: Floats) -> Floats:
        """Give Uno's C, over the events strictly before the horizon."""
        bags = weights[:, : self.bags]
        concordance = self._uno(bags / self._chance_followed(bags) ** 2, bags)
        return self._with_prior(concordance, weights, self._cases)

    def brier(self, weights: Floats) -> Floats:
        bags = weights[:, : self.bags]
        errors = self._cases * (1 - self._p_event) ** 2 + self._survivors * self._p_event**2
        return ratio((bags / self._chance_followed(bags)) @ errors, bags.sum(1))

    def brier_baseline(self, weights: Floats) -> Floats:
        """Give the Brier score of telling every bag the whole cohort's Kaplan-Meier risk."""
        bags = weights[:, : self.bags]
        risk, known = self._observed_risk(bags), bags / self._chance_followed(bags)
        return ratio(known @ self._cases * (1 - risk) ** 2 + known @ self._survivors * risk**2, bags.sum(1))

    def observed_expected(self, weights: Floats) -> Floats:
        bags = weights[:, : self.bags]
        return ratio(self._observed_risk(bags), mean(bags, self._p_event))

    def collapse_signs(self) -> Iterator[str]:
        if self.bags >= MIN_BAGS and np.ptp(self._risk) < MIN_RANGE:
            yield "gives every patient nearly the same risk"

    @staticmethod
    def describe_outcomes(patients: pd.DataFrame, task: Survival) -> tuple["pd.Series[Any]", pd.DataFrame]:
        status = patients["event"].astype(bool).map({True: "Event", False: "Censored"})
        status = status.astype(pd.CategoricalDtype(pd.Index(["Event", "Censored"]), ordered=True))
        time = patients["time"].astype(float)
        return status, pd.DataFrame({"Outcome": status, f"Time to event or censoring in {task.unit}": time})

    @cached_property
    def _harrell(self) -> Concordance:
        return Concordance(self._time, self._event, self._risk, self._fold, self._event)

    @cached_property
    def _uno(self) -> Concordance:
        cases = self._event & (self._time < self._horizon)
        return Concordance(self._time, self._event, self._risk, self._fold, cases)

    def _with_prior(self, concordance: Floats, weights: Floats, cases: Flags) -> Floats:
        prior = weights[:, self.bags :]
        total = weights[:, : self.bags] @ cases + prior.sum(1)
        return concordance + ratio(prior[:, 0] - concordance * prior.sum(1), total)

    def _observed_risk(self, weights: Floats) -> Floats:
        return 1 - self._kaplan_meier(weights, self._event)[0][:, -1]

    def _chance_followed(self, weights: Floats) -> Floats:
        """Estimate each bag's chance of being followed past its time, or the horizon if that is earlier."""
        curve, times = self._kaplan_meier(weights, ~self._event)
        return np.asarray(curve.take(times.searchsorted(self._time, "right"), 1))

    def _kaplan_meier(self, weights: Floats, ends: Flags) -> tuple[Floats, Floats]:
        """Estimate the curve up to the horizon: 1, then its value after each end. Return their times too.

        Tied bags leave one by one, events first, which gives the same product as leaving together.
        """
        leaving = np.flatnonzero((ends & ~self._survivors)[self._order])
        curve = np.full((len(weights), len(leaving) + 1), 1 if self._survivors.any() else np.nan, float)
        if self._survivors.any():
            at_risk = running_total(weights.take(self._order[::-1], 1))
            staying = at_risk.take(self.bags - 1 - leaving, 1) / at_risk.take(self.bags - leaving, 1)
            np.cumprod(staying, axis=1, out=curve[:, 1:])
        return curve, self._time[self._order[leaving]]
