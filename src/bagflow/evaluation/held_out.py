"""Which predictions can be measured, and what measures each task."""

import pandas as pd

from bagflow.evaluation.classes import ScoredClasses, ScoredGrades
from bagflow.evaluation.regression import ScoredValues
from bagflow.evaluation.scored import Scored
from bagflow.evaluation.survival import ScoredRisks
from bagflow.study.study import Study

SCORED: dict[str, type[Scored]] = {
    "classification": ScoredClasses,
    "ordinal": ScoredGrades,
    "regression": ScoredValues,
    "survival": ScoredRisks,
}
"""By the task's `kind`."""


def held_out_predictions(predictions: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Keep the bags that have an outcome and that no model was trained on.

    An external cohort or a prediction has no folds, and counts as one fold of one repeat.
    """
    known = predictions[study.cohort.task.columns[0]].notna()
    if "in_training" in predictions:
        known &= ~predictions["bag_id"].isin(predictions["bag_id"][predictions["in_training"]])
    places = {name: 0 for name in ("repeat", "fold") if name not in predictions}
    return predictions[known].assign(**places).reset_index(drop=True)
