"""Write and read the tables of a result folder: a study, a target, an external cohort or a prediction."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bagflow.evaluation import collapse
from bagflow.evaluation.cautions import cautions
from bagflow.evaluation.characteristics import table_one
from bagflow.evaluation.held_out import held_out_predictions
from bagflow.evaluation.lesions import Lesions, read_instances
from bagflow.evaluation.summary import by_model
from bagflow.evaluation.tables import Tables, model_info, prediction_tables
from bagflow.mil.io import CARD
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import read_csv, write_csv
from bagflow.utils.wording import counted

log = logging.getLogger(__name__)

ALWAYS = (
    *("metrics", "metrics_by_repeat", "metrics_by_fold", "metrics_by_site"),
    *("comparisons", "collapses", "against_chance", "table1"),
)
WHERE_THEY_APPLY = (
    *("cautions", "added_value", "metrics_by_subgroup"),
    *("metrics_by_class", "net_benefit", "sensitivity_target"),
    *("kaplan_meier", "log_rank", "hazard_ratios", "horizon_calibration"),
)
TEXT = ("model", "reference", "site", "subgroup", "level", "class", "covariate", "characteristic", "note")
"""The columns that hold names, which stay text even if they look like numbers."""


def write_tables(
    folder: Path, study: Study, predictions: pd.DataFrame, seed: int = 0, development: Study | None = None
) -> Tables:
    """Measure every model's predictions, of which the first leads, and write the tables as CSV files.

    For an external cohort, `development` is the study that trained the models. If no bag can be
    measured, nothing is written.
    """
    paths, measured, tables = ResultPaths(folder), held_out_predictions(predictions, study), {}
    trained_here = "fold" in predictions
    if len(measured):
        tables = prediction_tables(measured, study, seed)
        located, tables["collapses"] = _judge_models(paths, study, measured, trained_here)
        tables["metrics"] = by_model([tables["metrics"], *located])
        trained_on = set(predictions["bag_id"]) - set(measured["bag_id"])
        tables["table1"] = table_one(study, trained_on, development)
        sentences = cautions(tables, measured, study, is_external=not trained_here)
        tables["cautions"] = pd.DataFrame({"caution": list(sentences)})
    tables = {name: table for name, table in tables.items() if name in ALWAYS or len(table)}
    for name, table in tables.items():
        write_csv(table, paths.table(name))
    return tables


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """Read one of the tables. It is empty if it does not apply."""
    path = ResultPaths(folder).table(name)
    if not path.exists():
        return pd.DataFrame()
    text = pd.read_csv(path, nrows=0).columns.tolist() if name == "table1" else TEXT
    table = read_csv(path, text)
    blanks = {column: "" for column in text if column in table}
    return table.astype(dict.fromkeys(blanks, object)).fillna(blanks)


def read_tables(folder: Path) -> Tables:
    return {name: read_table(folder, name) for name in (*ALWAYS, *WHERE_THEY_APPLY)}


def evaluate(study: Study, models: Sequence[str], seed: int, paths: ResultPaths) -> None:
    """Gather a study's held-out predictions in predictions.csv, and write its tables."""
    predictions = read_predictions(paths, models)
    write_csv(predictions, paths.table("predictions"))
    for warning in collapse_warnings(write_tables(paths.folder, study, predictions, seed)["collapses"]):
        log.warning(f"Warning: {warning}")


def read_predictions(paths: ResultPaths, models: Sequence[str]) -> pd.DataFrame:
    files = map(paths.predictions, models)
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def collapse_warnings(signs: pd.DataFrame) -> list[str]:
    return [
        f"{model} may have collapsed: in {counted(len(folds), 'fold')} it {sign}. "
        "Read its training curves before you trust its figures or heatmaps."
        for (model, sign), folds in signs.groupby(["model", "sign"], sort=False)
    ]


def _judge_models(
    paths: ResultPaths, study: Study, measured: pd.DataFrame, trained_here: bool
) -> tuple[list[pd.DataFrame], pd.DataFrame]:
    """Give each model's metrics of tiles and, if it was trained on this cohort, its signs of collapse."""
    lesions, task = Lesions(study, set(measured["bag_id"])), study.cohort.task
    located, signs = [], [pd.DataFrame(columns=collapse.COLUMNS)]
    for name, predictions in measured.groupby("model", sort=False):
        model, instances = str(name), None
        has_instances = paths.instances(model).exists()
        attends = trained_here and has_instances and _learns_attention(paths, model)
        if attends or (has_instances and lesions.annotated):
            instances = read_instances([paths.instances(model)], task.instance_column)
            located.append(lesions.judge(instances).assign(model=model))
        # A baseline that cannot attend to a small lesion rightly gives everyone the same answer.
        if trained_here and (model_info(model).learns_attention or model == measured["model"].iloc[0]):
            signs.append(collapse.collapses(predictions, instances if attends else None, task))
    return located, pd.concat(signs, ignore_index=True)


def _learns_attention(paths: ResultPaths, model: str) -> bool:
    """Say whether the model learns its attention, or weighs its instances alike by design."""
    if not model_info(model).learns_attention:
        return False
    airs = json.loads((paths.model(model) / CARD).read_bytes()).get("airs")
    return not (airs and airs["pooling"] == "label")
