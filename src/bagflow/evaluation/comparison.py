"""Paired comparisons of models that were tested on the same patients."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bagflow.evaluation.bootstrap import CONFIDENCE, HeldOut
from bagflow.evaluation.metrics import Floats, Scored
from bagflow.tasks.classification import Classification

COLUMNS = ["model", "reference", "metric", "difference", "ci_low", "ci_high", "p", "p_holm"]
SIGNIFICANCE = 1 - CONFIDENCE
ROUNDING = 12
"""Decimals. Equal AUROCs, summed in another order, differ beyond them."""


def compare(
    predictions: pd.DataFrame,
    reference: str,
    classes: Classification,
    patient_of: Mapping[str, str],
    seed: int,
) -> pd.DataFrame:
    """COLUMNS: each other model's AUROC less the reference's, as one family of two-sided tests."""
    models = {
        name: HeldOut(own, classes, patient_of) for name, own in predictions.groupby("model", sort=False)
    }
    if len(models) == 1:
        return pd.DataFrame(columns=COLUMNS)
    others, metrics = [name for name in models if name != reference], [Scored.auroc]

    def gaps(measure: Callable[[HeldOut], Floats]) -> Floats:
        ours = measure(models[reference])
        return np.array([measure(models[name]) - ours for name in others]).round(ROUNDING)

    difference = gaps(lambda model: model.values(metrics))[:, 0]
    groups = models[reference].by_class()
    draws = partial(HeldOut.draws, metrics=metrics, seed=seed, prior=False)
    sizes = np.array([group.sum() for group in groups])
    # The rarer class decides the error, so each has its own variance, as in DeLong's test and Welch's.
    spreads = [gaps(partial(draws, only=group)) for group in groups]
    with np.errstate(divide="ignore", invalid="ignore"):
        # The Bayesian bootstrap's variance is (n - 1) / (n + 1) of the unbiased one.
        variances = np.hstack(spreads).var(2) * np.where(sizes > 1, (sizes + 1) / (sizes - 1), np.nan)
        error = np.sqrt(variances.sum(1))
        freedom = np.where(error > 0, error**4 / (variances**2 / (sizes - 1)).sum(1), sizes.min() - 1)
        p = np.where(difference == 0, 1, 2 * stdtr(freedom, -abs(difference) / error))
    margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
    columns = others, reference, "auroc", difference, difference - margin, difference + margin, p, holm(p)
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def holm(p: Floats) -> Floats:
    """Adjusted so that the chance of any false finding in the family is bounded, however its tests depend."""
    order = p.argsort()
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return np.asarray(adjusted[order.argsort()])


def beside_metrics(comparisons: pd.DataFrame) -> pd.DataFrame:
    """With its interval renamed, so that it can be joined to a table of metrics."""
    return comparisons.rename(columns=lambda column: column.replace("ci_", "difference_ci_"))
