"""Gather every model's held-out predictions, and measure them."""

import json
import logging
from collections.abc import Sequence

import pandas as pd

from bagflow.evaluation.collapse import collapses
from bagflow.evaluation.comparison import compare
from bagflow.evaluation.lesions import Lesions, read_instances
from bagflow.evaluation.summary import summarise, summarise_by
from bagflow.mil.io import CARD
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import write_csv

log = logging.getLogger(__name__)

BREAKDOWNS = {"repeat": ["repeat"], "fold": ["repeat", "fold"], "site": ["site"]}


def evaluate(study: Study, models: Sequence[str], seed: int, paths: ResultPaths) -> None:
    classes, lesions = study.cohort.task, Lesions(study)
    basis = classes, study.patient_of, seed
    predictions = read_predictions(paths, models)
    metrics, signs = {}, []
    for model, own in predictions.groupby("model", sort=False):
        instances = read_instances([paths.instances(model)])
        metrics[model] = pd.concat([summarise(own, *basis), lesions.judge(instances)])
        signs.append(collapses(own, instances if _attends(paths, model) else None, classes))
    tables = {
        "predictions": predictions,
        "metrics": pd.concat(metrics, names=["model"]).reset_index("model"),
        "comparisons": compare(predictions, models[0], *basis),
        "collapses": pd.concat(signs),
    }
    placed = predictions.assign(site=predictions["bag_id"].map(study.site_of))
    for name, keys in BREAKDOWNS.items():
        tables[f"metrics_by_{name}"] = summarise_by(["model", *keys], placed, *basis)
    for name, table in tables.items():
        write_csv(table, paths.table(name))
    for warning in collapse_warnings(tables["collapses"]):
        log.warning(f"Warning: {warning}")


def read_predictions(paths: ResultPaths, models: Sequence[str]) -> pd.DataFrame:
    files = map(paths.predictions, models)
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def collapse_warnings(signs: pd.DataFrame) -> list[str]:
    return [
        f"{model} may have collapsed: in {len(folds)} fold{'s' * (len(folds) > 1)} it {sign}. "
        "Read its training curves before you trust its figures or heatmaps."
        for (model, sign), folds in signs.groupby(["model", "sign"], sort=False)
    ]


def _attends(paths: ResultPaths, model: str) -> bool:
    """Whether the model learns its attention, or weighs its instances alike by design."""
    airs = json.loads((paths.model(model) / CARD).read_bytes())["airs"]
    return model != "mean" and not (airs and airs["pooling"] == "label")
