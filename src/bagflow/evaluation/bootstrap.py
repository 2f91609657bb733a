"""Held-out predictions, measured as they are and with their patients weighted at random."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from bagflow.evaluation.held_out import SCORED
from bagflow.evaluation.metrics import CONFIDENCE
from bagflow.evaluation.scored import Scored
from bagflow.evaluation.weighted import Flags, Floats, ratio
from bagflow.tasks import Task

DRAWS = 2000
WEIGHTS_AT_ONCE = 200_000


class HeldOut:
    """Several models' predictions. Within a repeat they are for the same bags, but repeats may differ.

    Patients are in order of id, so that one seed weights them alike for every model and repeat.
    """

    def __init__(
        self,
        predictions: pd.DataFrame,
        task: Task,
        patient_of: Mapping[str, str],
        score: Callable[..., Scored] | None = None,
    ) -> None:
        self.models: list[str] = predictions["model"].unique().tolist()
        self.repeats: list[int] = predictions["repeat"].unique().tolist()
        predictions = predictions.sort_values("bag_id", kind="stable")
        bag, bags = pd.factorize(predictions["bag_id"])
        patient, patients = pd.factorize(np.array([patient_of[name] for name in bags.tolist()]), sort=True)
        self.bags, self.patients = len(bags), len(patients)
        always_tested = len(predictions) == self.bags * len(self.models) * len(self.repeats)
        self.is_cross_validated = predictions["fold"].nunique() > 1 or not always_tested
        """Whether some test patients trained the models of others: in other folds, or in other repeats."""
        rows = predictions.groupby(["model", "repeat"]).indices
        self._parts = [
            (patient[bag[part]], (score or SCORED[task.kind])(predictions.take(part), task))
            for part in (rows[model, repeat] for model in self.models for repeat in self.repeats)
        ]

    @property
    def events(self) -> int | None:
        """The number of patients with an event, if the task has events."""
        parts = self._parts[: len(self.repeats)]
        with_event = [patient[scored.events] for patient, scored in parts if scored.events is not None]
        return len(np.unique(np.concatenate(with_event))) if with_event else None

    @property
    def bags_by_repeat(self) -> list[int]:
        return [scored.bags for _, scored in self._parts[: len(self.repeats)]]

    def strata(self) -> list[Flags]:
        """Say which patients each stratum has. A patient in several counts under the rarest."""
        stratum_of = np.zeros(self.patients, int)
        for patient, scored in self._parts[: len(self.repeats)]:
            for stratum in np.argsort(-np.bincount(scored.strata), kind="stable"):
                stratum_of[patient[scored.strata == stratum]] = stratum
        return [stratum_of == stratum for stratum in np.unique(stratum_of)]

    def values(self, metrics: Sequence[str]) -> Floats:
        """Compute (models, repeats, metrics), each pooled over the repeat's folds."""
        return self._arranged([scored.measure(metrics) for _, scored in self._parts])[..., 0]

    def draws(
        self, metrics: Sequence[str], seed: int, prior: bool = True, only: Flags | None = None
    ) -> Floats:
        """Compute (models, repeats, metrics, DRAWS) by the Bayesian bootstrap, in which no class drops out.

        With `only`, all other patients keep their weight.
        """
        rng, first, blocks = np.random.default_rng(seed), self._parts[0][1], []
        at_once = max(1, WEIGHTS_AT_ONCE // self.bags)
        for start in range(0, DRAWS, at_once):
            count = min(at_once, DRAWS - start)
            weights = rng.standard_exponential((count, self.patients))
            if only is not None:
                weights[:, ~only] = 1
            shape = count, len(first.prior)
            imaginary = rng.standard_gamma(first.prior_weight, shape) if prior else np.zeros(shape)
            measured, previous = [], None
            for patient, scored in self._parts:
                if previous is None or not np.array_equal(patient, previous):  # as a rule all parts agree
                    bags_each, previous = scored.bags / np.count_nonzero(np.bincount(patient)), patient
                    by_row = np.hstack([weights.take(patient, 1), imaginary * scored.prior * bags_each])
                measured.append(scored.measure(metrics, by_row))
            blocks.append(self._arranged(measured))
        return np.concatenate(blocks, axis=-1)

    def _arranged(self, parts: list[Floats]) -> Floats:
        return np.reshape(parts, (len(self.models), len(self.repeats), *parts[0].shape))


def over_repeats(values: Floats) -> Floats:
    """Average (models, repeats, ...) over the repeats in which each value is defined."""
    defined = ~np.isnan(values)
    return ratio(values.sum(1, where=defined), defined.sum(1))


def interval(values: Floats, draws: Floats) -> tuple[Floats, Floats]:
    """Take the central draws along the last axis, and stretch the interval to hold its value.

    The prior pulls the draws away from a perfect score, which could otherwise lie outside its own interval.
    """
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=-1)
    return np.minimum(low, values), np.maximum(high, values)
