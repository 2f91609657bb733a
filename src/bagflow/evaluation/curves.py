"""The tables behind the figures. Each takes several models' predictions, and pools a repeat's folds."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bagflow.evaluation.bootstrap import classes_measured
from bagflow.evaluation.metrics import Flags, Floats, calibration_bin, ranked, ratio
from bagflow.tasks.classification import Classification


def operating_points(predictions: pd.DataFrame, classes: Classification) -> pd.DataFrame:
    """What calling a class at each threshold or above would give: the ROC and precision-recall curves."""

    def points(truth: Flags, scores: Floats) -> dict[str, Floats]:
        hits, alarms = (
            np.r_[0, part[0].cumsum()] for part in ranked(truth, scores, np.ones((1, len(truth))))
        )
        return {
            "threshold": np.r_[np.inf, np.unique(scores)[::-1]],
            "sensitivity": ratio(hits, hits[-1]),
            "specificity": 1 - ratio(alarms, alarms[-1]),
            "precision": ratio(hits, hits + alarms),
        }

    return _each_curve(points, predictions, classes)


def calibration(predictions: pd.DataFrame, classes: Classification) -> pd.DataFrame:
    """In each bin of probability: its `bags`, their mean `probability`, and the share `observed`."""

    def bins(truth: Flags, scores: Floats) -> dict[str, ArrayLike]:
        _, places, bags = np.unique(calibration_bin(scores), return_inverse=True, return_counts=True)
        return {
            "bags": bags,
            "probability": np.bincount(places, scores) / bags,
            "observed": np.bincount(places, truth) / bags,
        }

    return _each_curve(bins, predictions, classes)


def at_prevalence(probability: Floats, prevalence: float) -> Floats:
    """What a probability learned as if two classes were equally common means where they are not."""
    return ratio(probability * prevalence, probability * prevalence + (1 - probability) * (1 - prevalence))


def confusion(predictions: pd.DataFrame, classes: Classification) -> pd.DataFrame:
    """`model, repeat, label, predicted, bags`, with every pair of classes."""
    keys = ["model", "repeat", "label", "predicted"]
    pairs = product(predictions["model"].unique(), predictions["repeat"].unique(), *[classes.names] * 2)
    counts = predictions.value_counts(keys).reindex(
        pd.MultiIndex.from_tuples(pairs, names=keys), fill_value=0
    )
    table: pd.DataFrame = counts.rename("bags").reset_index()
    return table


def _each_curve(
    curve: Callable[[Flags, Floats], Mapping[str, ArrayLike]],
    predictions: pd.DataFrame,
    classes: Classification,
) -> pd.DataFrame:
    parts = [
        pd.DataFrame(
            {"model": model, "repeat": repeat, "class": name}
            | dict(curve((own["label"] == name).to_numpy(bool), own[f"p_{name}"].to_numpy(float)))
        )
        for (model, repeat), own in predictions.groupby(["model", "repeat"], sort=False)
        for name in classes_measured(classes)
    ]
    return pd.concat(parts, ignore_index=True)
