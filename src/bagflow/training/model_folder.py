"""Put one model's folds together: its folder, its instances and its predictions."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bagflow import __version__
from bagflow.features.store import Store
from bagflow.inference.model_card import Decision, TrainingData
from bagflow.mil.catalogue import MODELS
from bagflow.mil.io import assemble
from bagflow.mil.settings import Airs
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import read_csv

SAMPLES_MEASURED = 128
"""Enough to place the training features, without reading a whole cohort again."""


def gather(study: Study, model: str, fits: list[Path], airs: Airs, bag: str, paths: ResultPaths) -> None:
    _join(model, [fit / "instances.parquet" for fit in fits], paths.instances(model))
    _join(model, [fit / "predictions.parquet" for fit in fits], paths.predictions(model))
    about = {
        "bagflow": __version__,
        "classes": study.cohort.task.model_dump(),
        "decision": Decision(threshold=0.5 if len(study.cohort.task.names) == 2 else None).model_dump(),
        "bag": bag,
        "cutting": study.preprocessing.model_dump(mode="json"),
        "preprocessing": Store(study.stores(next(iter(study.bags)))[0]).attributes["preprocessing"],
        "airs": airs.model_dump() if MODELS.info(model).section == "airs" else None,
        "synthetic": study.synthetic,
        "training_data": _training_data(paths, study).model_dump(),
    }
    assemble(paths.model(model), model, fits, about)


def _training_data(paths: ResultPaths, study: Study) -> TrainingData:
    """The samples that any fold learned from or chose its epoch on."""
    roles = read_csv(paths.table("folds"), ["patient_id"])
    patients = set(roles["patient_id"][roles["role"] != "test"])
    items = [study.entries[s.sample_id] for s in study.usable.samples if s.patient_id in patients]
    measured = sorted(items, key=lambda item: item.fingerprint)[:SAMPLES_MEASURED]
    bags = (Store(item.features).features() for item in measured)
    return TrainingData.of((item.fingerprint for item in items), bags)


def _join(model: str, parts: list[Path], target: Path) -> None:
    schema = pq.read_schema(parts[0]).insert(0, pa.field("model", pa.string())).remove_metadata()
    with atomic_write(target) as draft, pq.ParquetWriter(draft, schema) as writer:
        for table in map(pq.read_table, parts):
            writer.write_table(table.add_column(0, "model", pa.repeat(model, len(table))))
