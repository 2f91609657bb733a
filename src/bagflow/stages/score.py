"""Apply trained models to a cohort that they have not seen."""

from pathlib import Path

import pandas as pd

from bagflow.inference.predictor import predict_study, write_predictions
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, cards: list[Path], device: str, name_models: bool) -> None:
    """`cards` has each model's model.json. With `name_models`, the tables start with a `model` column."""
    cohort, paths = Study.load(study), ResultPaths.of(study)
    answers = [predict_study(cohort, card.parent, device, paths) for card in cards]
    predictions, by_fold = (
        pd.concat(tables, keys=[card.parent.name for card in cards], names=["model"])
        .reset_index("model", drop=not name_models)
        .reset_index(drop=True)
        for tables in zip(*answers, strict=True)
    )
    write_predictions(predictions, by_fold, paths)
