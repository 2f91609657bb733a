"""Tests of models against each other on the same patients, and against chance."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bagflow.evaluation.bootstrap import HeldOut, over_repeats
from bagflow.evaluation.metrics import CONFIDENCE, METRICS
from bagflow.evaluation.summary import Summary
from bagflow.evaluation.weighted import Floats
from bagflow.tasks import Task

COLUMNS = ["model", "reference", "metric", "difference", "ci_low", "ci_high", "p", "p_holm", "p_corrected"]
ROUNDING = 12
"""Decimals. Equal AUROCs, summed in another order, differ beyond them."""
CROSS_VALIDATED_VARIANCE = 2
"""How far cross-validation can inflate a statistic's variance where there is nothing to find.

A chance likeness of two patients in different folds counts twice, since each trains the other's model.
"""


class PairedTests:
    """Two-sided t tests of the difference between any two models on one metric."""

    def __init__(self, held_out: HeldOut, metric: str, seed: int) -> None:
        self._metric, strata = metric, held_out.strata()
        self._inflation = CROSS_VALIDATED_VARIANCE if held_out.is_cross_validated else 1
        self.values = dict(zip(held_out.models, over_repeats(held_out.values([metric]))[:, 0], strict=True))
        self._sizes = np.array([stratum.sum() for stratum in strata])
        # The rarer class decides the error, so each has its own variance, as in DeLong's test and Welch's.
        draws = [
            over_repeats(held_out.draws([metric], seed, prior=False, only=stratum)) for stratum in strata
        ]
        self._draws = dict(zip(held_out.models, np.hstack(draws), strict=True))

    def table(self, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
        """Tabulate COLUMNS for each pair of a model and its reference, as one family of tests."""
        sizes = self._sizes
        difference = np.array([self.values[a] - self.values[b] for a, b in pairs]).round(ROUNDING)
        spreads = np.array([self._draws[a] - self._draws[b] for a, b in pairs]).round(ROUNDING)
        with np.errstate(divide="ignore", invalid="ignore"):
            # The Bayesian bootstrap's variance is (n - 1) / (n + 1) of the unbiased one.
            variances = spreads.var(2) * np.where(sizes > 1, (sizes + 1) / (sizes - 1), np.nan)
            error = np.sqrt(variances.sum(1))
            freedom = np.where(error > 0, error**4 / (variances**2 / (sizes - 1)).sum(1), sizes.min() - 1)
            errors = np.outer(np.sqrt([1, self._inflation]), error)
            p, corrected = np.where(difference == 0, 1, 2 * stdtr(freedom, -abs(difference) / errors))
        margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
        models, references = zip(*pairs, strict=True)
        estimate = difference, difference - margin, difference + margin
        columns = models, references, self._metric, *estimate, p, holm(p), corrected
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))

    def against(self, reference: str) -> pd.DataFrame:
        return self.table([(model, reference) for model in self.values if model != reference])


def compare(
    predictions: pd.DataFrame, reference: str, task: Task, patient_of: Mapping[str, str], seed: int
) -> pd.DataFrame:
    """Tabulate COLUMNS: each other model's leading metric less the reference's."""
    if predictions["model"].nunique() == 1:
        return pd.DataFrame(columns=COLUMNS)
    return PairedTests(HeldOut(predictions, task, patient_of), task.metrics[0], seed).against(reference)


def against_chance(summary: Summary) -> pd.DataFrame:
    """Set each model's leading metric beside chance, and test whether the model knows anything.

    The test is of the first metric with a fixed chance level. For a measurement that is R², since on a skewed
    outcome even a constant can have a lower absolute error than the mean has. A model that is worse than
    chance has a p of 1.
    """
    held_out, metrics = summary.held_out, summary.metrics
    values, lead = over_repeats(summary.values), METRICS[metrics[0]]
    tested, chance = next((k, c) for k, name in enumerate(metrics) if (c := METRICS[name].chance) is not None)
    inflation = CROSS_VALIDATED_VARIANCE if held_out.is_cross_validated else 1
    variance = over_repeats(summary.draws[:, :, tested]).var(1) * inflation
    freedom = min(stratum.sum() for stratum in held_out.strata()) - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * stdtr(freedom, (chance - values[:, tested]) / np.sqrt(variance))
    table = summary.table().loc[lambda rows: rows["metric"] == metrics[0]].reset_index(drop=True)
    table.insert(2, "patients", held_out.patients)
    table.insert(3, "events", pd.array([held_out.events] * len(table), "Int64"))
    level = values[:, metrics.index(lead.baseline)] if lead.baseline in metrics else lead.chance
    return table.assign(chance=level, tested=metrics[tested], p=p.clip(max=1))


def holm(p: Floats) -> Floats:
    """Adjust p-values to bound the chance of any false finding in the family, however its tests depend."""
    order = p.argsort()
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return np.asarray(adjusted[order.argsort()])


def beside_metrics(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Rename the interval of a comparison, so that it can be joined to a table of metrics."""
    return comparisons.rename(columns=lambda column: column.replace("ci_", "difference_ci_"))
