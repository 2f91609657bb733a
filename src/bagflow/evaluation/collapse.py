"""Signs that training failed although it finished."""

from collections.abc import Iterator

import pandas as pd

from bagflow.tasks.classification import Classification

MIN_BAGS = 3
"""With fewer bags of the other classes, one call for a whole fold is no surprise."""
MIN_PROBABILITY_RANGE = 0.02
MIN_ATTENTION_RATIO = 1.1
"""Of a sample's highest attention to its mean."""

COLUMNS = ["model", "repeat", "fold", "sign"]


def collapses(
    predictions: pd.DataFrame, attention: pd.DataFrame | None, classes: Classification
) -> pd.DataFrame:
    """COLUMNS for one model. `attention` is its instances, or None if it weighs all alike by design."""
    signs = {
        place: list(_in_predictions(own, classes)) for place, own in predictions.groupby(["repeat", "fold"])
    }
    if attention is not None:
        for place in _evenly_attending(attention):
            signs[place].append("gives every instance nearly the same attention")
    model = predictions["model"].iloc[0]
    return pd.DataFrame([(model, *place, s) for place, own in signs.items() for s in own], columns=COLUMNS)


def _in_predictions(fold: pd.DataFrame, classes: Classification) -> Iterator[str]:
    probabilities = fold[[f"p_{name}" for name in classes.names]]
    if len(fold) >= MIN_BAGS and (probabilities.max() - probabilities.min()).max() < MIN_PROBABILITY_RANGE:
        yield "gives every bag nearly the same probability"
    elif fold["predicted"].nunique() == 1 and (fold["label"] != fold["predicted"]).sum() >= MIN_BAGS:
        yield f"calls every bag {fold['predicted'].iloc[0]}"


def _evenly_attending(instances: pd.DataFrame) -> list[tuple[int, int]]:
    samples = instances[instances["representative"]].groupby(["repeat", "fold", "sample_id"], observed=True)
    attention = samples["attention"].agg(["max", "mean", "size"]).query("size > 1")
    ratios = (attention["max"] / attention["mean"]).groupby(["repeat", "fold"]).max()
    return list(ratios.index[ratios < MIN_ATTENTION_RATIO])
