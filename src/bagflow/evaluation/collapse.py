"""Signs that training failed although it finished."""

import pandas as pd

from bagflow.evaluation.held_out import SCORED
from bagflow.tasks import Task

MIN_ATTENTION_RATIO = 1.1
"""Of a sample's highest attention to its mean."""

COLUMNS = ["model", "repeat", "fold", "sign"]


def collapses(predictions: pd.DataFrame, attention: pd.DataFrame | None, task: Task) -> pd.DataFrame:
    """Tabulate COLUMNS for one model. `attention` is its instances, or None if it learns no attention."""
    signs = {
        place: list(SCORED[task.kind](fold, task).collapse_signs())
        for place, fold in predictions.groupby(["repeat", "fold"])
    }
    if attention is not None:
        for place in _evenly_attending(attention):
            signs[place].append("gives every tile nearly the same attention")
    model = predictions["model"].iloc[0]
    return pd.DataFrame([(model, *place, sign) for place in signs for sign in signs[place]], columns=COLUMNS)


def _evenly_attending(instances: pd.DataFrame) -> list[tuple[int, int]]:
    samples = instances[instances["representative"]].groupby(["repeat", "fold", "sample_id"], observed=True)
    attention = samples["attention"].agg(["max", "mean", "size"]).query("size > 1")
    ratios = (attention["max"] / attention["mean"]).groupby(["repeat", "fold"]).max()
    return list(ratios.index[ratios < MIN_ATTENTION_RATIO])
