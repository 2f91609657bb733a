"""The tables behind the figures of classes. Each takes several models, and pools a repeat's folds."""

import warnings
from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bagflow.evaluation.calibration import calibration_bin
from bagflow.evaluation.classes import classes_measured
from bagflow.evaluation.weighted import Flags, Floats, ratio
from bagflow.tasks import Task

THRESHOLDS = np.arange(1, 100) / 100


def operating_points(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Tabulate the ROC and precision-recall curves: what calling a class from each threshold up gives."""
    # Imported here, since it takes longer than a small study's whole evaluation, which draws no curve.
    from sklearn.exceptions import UndefinedMetricWarning
    from sklearn.metrics import roc_curve

    def points(truth: Flags, scores: Floats) -> dict[str, Floats]:
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):  # one class gives NaN
            fpr, tpr, thresholds = roc_curve(truth, scores, drop_intermediate=False)
        tp, fp = np.nan_to_num(tpr) * truth.sum(), np.nan_to_num(fpr) * (~truth).sum()
        return {
            "threshold": thresholds,
            "sensitivity": tpr,
            "specificity": 1 - fpr,
            "precision": ratio(tp, tp + fp),
        }

    return _each_curve(points, predictions, task)


def calibration(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Tabulate each bin of probability: its `bags`, their mean `probability`, and the share `observed`."""

    def bins(truth: Flags, scores: Floats) -> dict[str, ArrayLike]:
        _, places, bags = np.unique(calibration_bin(scores), return_inverse=True, return_counts=True)
        return {
            "bags": bags,
            "probability": np.bincount(places, scores) / bags,
            "observed": np.bincount(places, truth) / bags,
        }

    return _each_curve(bins, predictions, task)


def net_benefit(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Tabulate the decision curve, averaged over repeats.

    Whoever acts from a risk of t up values a false positive at t / (1 - t) of a true one.
    """

    def benefits(truth: Flags, scores: Floats) -> dict[str, Floats]:
        tp, fp = (
            len(part) - np.sort(part).searchsorted(THRESHOLDS) for part in (scores[truth], scores[~truth])
        )
        cost = THRESHOLDS / (1 - THRESHOLDS)
        return {
            "threshold": THRESHOLDS,
            "net_benefit": (tp - fp * cost) / len(truth),
            "treat_all": truth.mean() - (1 - truth.mean()) * cost,
        }

    curves = _each_curve(benefits, predictions, task).drop(columns="repeat")
    return curves.groupby(["model", "class", "threshold"], sort=False).mean().reset_index()


def confusion(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Tabulate `model, repeat, label, predicted, bags`, with every pair of classes."""
    keys = ["model", "repeat", "label", "predicted"]
    pairs = product(predictions["model"].unique(), predictions["repeat"].unique(), *[task.classes] * 2)
    counts = predictions.value_counts(keys).reindex(
        pd.MultiIndex.from_tuples(pairs, names=keys), fill_value=0
    )
    table: pd.DataFrame = counts.rename("bags").reset_index()
    return table


def _each_curve(
    curve: Callable[[Flags, Floats], Mapping[str, ArrayLike]], predictions: pd.DataFrame, task: Task
) -> pd.DataFrame:
    parts = [
        pd.DataFrame(
            {"model": model, "repeat": repeat, "class": name}
            | dict(curve((rows["label"] == name).to_numpy(bool), rows[f"p_{name}"].to_numpy(float)))
        )
        for (model, repeat), rows in predictions.groupby(["model", "repeat"], sort=False)
        for name in classes_measured(task)
    ]
    return pd.concat(parts, ignore_index=True)
