"""The tables that only classes and grades have."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from bagflow.evaluation.bootstrap import HeldOut
from bagflow.evaluation.classes import ScoredClasses, classes_measured
from bagflow.evaluation.summary import COLUMNS, Summary, by_model
from bagflow.tasks import Task

CLASS_METRICS = (
    *("auroc", "auprc", "f1", "sensitivity", "specificity", "ppv", "npv"),
    *("calibration_slope", "calibration_intercept", "observed_expected"),
)


def by_class(predictions: pd.DataFrame, task: Task, patient_of: Mapping[str, str], seed: int) -> pd.DataFrame:
    """Measure each class against the rest. With a positive class of two, the main table already does."""
    names, parts = classes_measured(task), []
    for name in names if len(names) > 1 else ():
        held_out = HeldOut(predictions, task, patient_of, partial(ScoredClasses, only=name))
        bags = predictions["bag_id"][predictions["label"] == name].nunique()
        parts.append(Summary(held_out, CLASS_METRICS, seed).table().assign(**{"class": name, "bags": bags}))
    return by_model(parts).reindex(columns=["model", "class", "bags", *COLUMNS])


def sensitivity_target(metrics: pd.DataFrame, target: float) -> pd.DataFrame:
    """Say what the thresholds, which training patients set to meet the target, achieved on held-out ones."""
    achieved = metrics[metrics["metric"] == "sensitivity"].rename(columns={"value": "achieved"})
    beside = metrics.pivot_table("value", "model", "metric", dropna=False)[["specificity", "ppv", "npv"]]
    table = achieved.assign(target=target)[["model", "target", "achieved", "ci_low", "ci_high"]]
    return table.join(beside, on="model")
