"""`bagflow predict`: the workflow's own stages, one after another in this process."""

import csv
import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from bagflow.cohort.paths import default_id
from bagflow.cohort.sample import Sample
from bagflow.cohort.sheet import read_sheet
from bagflow.config import load_config
from bagflow.errors import InputError
from bagflow.features.encoders.weights import fetch
from bagflow.inference.model_card import ModelCard
from bagflow.stages.prediction_plan import PredictionPlan
from bagflow.study.finished import claim
from bagflow.study.manifest import Plan
from bagflow.utils.files import atomic_write

SHEETS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls")
RESULTS = (
    "samples.csv",
    "*predictions.csv",
    "metrics.csv",
    "report.html",
    "heatmaps",
    "qupath",
    "instances",
    "work",
)
SETTINGS = "work/prediction.json"


def read_config(path: Path | None) -> dict[str, Any]:
    try:
        given = (yaml.safe_load(path.read_bytes()) or {}) if path else {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(given, dict):
        raise InputError(f"{path} is not a config. Write `key: value` lines.")
    load_config(given)
    return given


def prepare(
    model: Path, inputs: Sequence[Path], out: Path, config: Mapping[str, Any], mpp: float | None = None
) -> PredictionPlan:
    """Raises InputError with every problem. Leaves the settings in `out`, where Snakemake can read them."""
    ModelCard.read(model)
    claim(out, "predict", RESULTS)
    if any(path.resolve() == (out / name).resolve() for path in inputs for name in RESULTS):
        raise InputError(f"The sheet would be replaced by the results in {out}. Choose another --out.")
    settings = {"store": str(out / "work" / "store"), **config, "model": str(model), "out": str(out)}
    if len(inputs) == 1 and _is_sheet(inputs[0]) and mpp is None:
        settings["samples"] = str(inputs[0])
    else:
        sheet = _one_sheet(inputs, config, ModelCard.read(model).bag, mpp, out / "work" / "inputs.csv")
        settings |= {"samples": str(sheet), "columns": {}, "slides": None}
    plan = PredictionPlan(settings)
    if problems := plan.problems(training=False):
        raise InputError("\n- ".join(["Nothing was run. Mend this first:", *problems]))
    with atomic_write(out / SETTINGS) as draft:
        draft.write_text(json.dumps(settings, default=str))
    return plan


def predict(plan: PredictionPlan, threads: int) -> None:
    # Should this run fail, an earlier one's answers must not pass for its own.
    for name in ("predictions.csv", "fold_predictions.csv", "metrics.csv", "report.html"):
        (plan.folder / name).unlink(missing_ok=True)
    plan.files.forget_others()
    extract(plan, threads)
    for stage, request in plan.stages.items():
        import_module(f"bagflow.stages.{stage}").run(request, threads)


def extract(plan: Plan, threads: int) -> None:
    """`tile` and `extract` on every shard. Weights that the store lacks are used from the hub's cache."""
    from bagflow.stages import extract, tile

    for shard in plan.shards.values():
        if all(shard.receipt(stage).exists() for stage in ("tile", "extract")):
            continue
        tile.run(shard, threads)
        if plan.needed_weights and not shard.weights.exists():
            shard = shard.model_copy(update={"weights": fetch(shard.encoder.name)})
        extract.run(shard, threads)


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in SHEETS and path.is_file()


def _one_sheet(
    inputs: Sequence[Path], config: Mapping[str, Any], bag: str, mpp: float | None, sheet: Path
) -> Path:
    rows: list[dict[str, object]] = []
    names_patients = any(map(_is_sheet, inputs))
    for path in inputs:
        if not _is_sheet(path):
            patient = default_id(path.absolute()) if names_patients else None
            rows.append({"path": path.absolute(), "patient_id": patient, "mpp": mpp})
            continue
        own = {"samples": path, "study": "prediction", "bag": bag, "negative": None, "positive": None}
        reading = read_sheet(load_config({**config, **own}))
        if reading.problems:
            raise InputError(*(f"{path}: {problem}" for problem in reading.problems))
        rows += [_row(sample) | {"mpp": sample.scan.mpp or mpp} for sample in reading.cohort.samples]
    with atomic_write(sheet) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        columns = dict.fromkeys(key for row in rows for key, value in row.items() if value is not None)
        writer = csv.DictWriter(file, [*columns], extrasaction="ignore", quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(rows)
    return sheet


def _row(sample: Sample) -> dict[str, object]:
    return sample.scan.model_dump() | sample.model_dump(exclude={"scan", "bag_id", "split"})
