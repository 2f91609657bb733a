"""What evaluation needs to know of a task. The bootstrap, the tests and the tables know only this."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bagflow.evaluation.weighted import Flags, Floats, Indices

MIN_BAGS = 3
"""With fewer bags, one answer for a whole fold is no sign of collapse."""
MIN_RANGE = 0.02
"""Of the answers in a fold that has not collapsed: probabilities, log hazards or standard deviations."""


class Scored(ABC):
    """One model's predictions in one repeat, beside the outcomes.

    Each metric is a method of its name, from weights (draws, rows) to values (draws,). The rows are the
    bags, and then any imaginary patients that serve as the bootstrap's prior.
    """

    subgroup_metrics: ClassVar[tuple[str, ...]]
    """The few that are worth reading for each subgroup, of those that the task names."""
    slow_metrics: ClassVar[tuple[str, ...]] = ()
    """These get no interval within a fold or a site, where one would take long and say little."""

    def __init__(self, predictions: pd.DataFrame, task: Any) -> None:
        self.bags = len(predictions)
        self.strata: Indices = np.zeros(self.bags, np.intp)
        """Groups of bags whose number is as good as fixed. The paired test gives each its own variance."""
        self.events: Flags | None = None
        """The bags whose number limits what the cohort can show, such as deaths or the rarest class."""
        self.prior: Floats = np.zeros(0)
        """1 for each imaginary row that applies to these bags, otherwise 0."""
        self.prior_weight = 1.0
        """The weight, in patients, that each imaginary row has on average."""

    def measure(self, metrics: Sequence[str], weights: Floats | None = None) -> Floats:
        """Compute (metrics, draws). By default there is one draw, of the bags as they are with no prior."""
        if weights is None:
            weights = np.r_[np.ones(self.bags), np.zeros(len(self.prior))][None]
        return np.array([getattr(self, name)(weights) for name in metrics]).reshape(-1, len(weights))

    @abstractmethod
    def collapse_signs(self) -> Iterator[str]:
        """Name what suggests that training failed, given one fold. Each completes "In this fold it ..."."""

    @staticmethod
    @abstractmethod
    def describe_outcomes(patients: pd.DataFrame, task: Any) -> tuple["pd.Series[Any] | None", pd.DataFrame]:
        """Give Table 1 the patients' outcome groups, if there are any, and the outcome as characteristics."""
