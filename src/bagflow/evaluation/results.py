"""Gather every model's held-out predictions, and measure them."""

import json
from pathlib import Path

import pandas as pd

from bagflow.evaluation.collapse import collapses
from bagflow.evaluation.comparison import compare
from bagflow.evaluation.lesions import Lesions, read_instances
from bagflow.evaluation.summary import summarise, summarise_by
from bagflow.mil.io import CARD
from bagflow.stages.requests import Evaluate
from bagflow.study.paths import OF_A_STUDY, discard_stale
from bagflow.study.study import STUDY, Study
from bagflow.utils.spreadsheets import write_csv

BREAKDOWNS = {"repeat": ["repeat"], "fold": ["repeat", "fold"], "site": ["site"]}


def run(request: Evaluate, threads: int) -> None:
    folder, study = request.folder, Study.load(request.folder / STUDY)
    classes, lesions = study.cohort.task, Lesions(study)
    basis = classes, study.patient_of, request.seed
    predictions = read_predictions(folder, request.models)
    metrics, signs = {}, []
    for model, own in predictions.groupby("model", sort=False):
        instances = read_instances([folder / "instances" / f"{model}.parquet"])
        metrics[model] = pd.concat([summarise(own, *basis), lesions.judge(instances)])
        signs.append(collapses(own, instances if _attends(folder, model) else None, classes))
    tables = {
        "predictions": predictions,
        "metrics": pd.concat(metrics, names=["model"]).reset_index("model"),
        "comparisons": compare(predictions, request.models[0], *basis),
        "collapses": pd.concat(signs),
    }
    placed = predictions.assign(site=predictions["bag_id"].map(study.site_of))
    for name, keys in BREAKDOWNS.items():
        tables[f"metrics_by_{name}"] = summarise_by(["model", *keys], placed, *basis)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    discard_stale(folder, request.models, OF_A_STUDY)
    for warning in collapse_warnings(tables["collapses"]):
        print(f"Warning: {warning}")


def read_predictions(folder: Path, models: tuple[str, ...]) -> pd.DataFrame:
    files = (folder / "work" / "predictions" / f"{model}.parquet" for model in models)
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def collapse_warnings(signs: pd.DataFrame) -> list[str]:
    return [
        f"{model} may have collapsed: in {len(folds)} fold{'s' * (len(folds) > 1)} it {sign}. "
        "Read its training curves before you trust its figures or heatmaps."
        for (model, sign), folds in signs.groupby(["model", "sign"], sort=False)
    ]


def _attends(folder: Path, model: str) -> bool:
    """Whether the model learns its attention, or weighs its instances alike by design."""
    airs = json.loads((folder / "models" / model / CARD).read_bytes())["airs"]
    return model != "mean" and not (airs and airs["pooling"] == "label")
