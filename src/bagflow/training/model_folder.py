"""Put one model's folds together: its folder, its instances and its predictions."""

from pathlib import Path

import pyarrow.parquet as pq

from bagflow import __version__
from bagflow.features.store import Store
from bagflow.inference.model_card import Decision, TrainingData
from bagflow.mil.io import assemble
from bagflow.stages.requests import Gather
from bagflow.study.paths import fit_tables
from bagflow.study.study import STUDY, Study
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import read_csv

SAMPLES_MEASURED = 128
"""Enough to place the training features, without reading a whole cohort again."""


def run(request: Gather, threads: int) -> None:
    folder, model, study = request.folder, request.model, Study.load(request.folder / STUDY)
    _join(request.fits, "instances", folder / "instances" / f"{model}.parquet")
    _join(request.fits, "predictions", folder / "work" / "predictions" / f"{model}.parquet")
    about = {
        "bagflow": __version__,
        "classes": study.cohort.task.model_dump(),
        "decision": Decision(threshold=0.5 if len(study.cohort.task.names) == 2 else None).model_dump(),
        "bag": request.bag,
        "cutting": study.preprocessing.model_dump(mode="json"),
        "preprocessing": Store(study.stores(next(iter(study.bags)))[0]).attributes["preprocessing"],
        "airs": request.airs and request.airs.model_dump(),
        "synthetic": study.synthetic,
        "training_data": _training_data(folder, study).model_dump(),
    }
    assemble(folder / "models" / model, model, request.fits, about)


def _training_data(folder: Path, study: Study) -> TrainingData:
    """The samples that any fold learned from or chose its epoch on."""
    roles = read_csv(folder / "folds.csv", ["patient_id"])
    patients = set(roles["patient_id"][roles["role"] != "test"])
    items = [study.entries[s.sample_id] for s in study.usable.samples if s.patient_id in patients]
    measured = sorted(items, key=lambda item: item.fingerprint)[:SAMPLES_MEASURED]
    bags = (Store(item.features).features() for item in measured)
    return TrainingData.of((item.fingerprint for item in items), bags)


def _join(fits: tuple[Path, ...], table: str, target: Path) -> None:
    parts = fit_tables(fits, table)
    with atomic_write(target) as draft, pq.ParquetWriter(draft, pq.read_schema(parts[0])) as writer:
        for part in parts:
            writer.write_table(pq.read_table(part))
