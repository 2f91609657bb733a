"""Putting one model's folds together: its folder, its instances and its predictions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.numpy import save

from bagflow import __version__
from bagflow.cohort.sample import Sample
from bagflow.cohort.settings import Variable
from bagflow.evaluation.summary import summarise
from bagflow.features.store import Store
from bagflow.inference.model_card import ELLIPSOID, CohortSize, CovariateReading, Decision, TrainingData
from bagflow.inference.out_of_distribution import Ellipsoid, subsample
from bagflow.inference.overlap import patient_hashes, signatures
from bagflow.inference.prediction_rows import write_tables
from bagflow.mil.catalogue import MODELS
from bagflow.mil.io import assemble
from bagflow.mil.settings import MIN_IN_CATEGORY, Airs
from bagflow.study.consistency import tile_sides
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import atomic_write, digest
from bagflow.utils.source import source_digest
from bagflow.utils.spreadsheets import read_csv

PATIENTS_MEASURED = 1000
"""Enough to place the training features, without reading a very large cohort again."""
TRAINING_DATA = "training_data.json"


def gather(
    study: Study,
    model: str,
    fits: list[Path],
    airs: Airs,
    bag: str,
    seed: int,
    target: str | None,
    variables: Mapping[str, Variable],
    paths: ResultPaths,
) -> None:
    """Write a model's folder and tables from the folders of its fits."""
    write_tables(_tables(model, fits, "instances"), paths.instances(model))
    write_tables(_tables(model, fits, "predictions"), paths.predictions(model))
    folds = [file for fit in fits for file in fit.glob("repeat*.json")]
    thresholds = [json.loads(file.read_bytes())["threshold"] for file in folds]
    info, training_data = MODELS.info(model), _training_data(study, paths)
    covariates = study.cohort.covariates if info.reads_covariates else ()
    card = {
        "model": model,
        "bagflow": __version__,
        "target": target,
        "task": study.cohort.task.model_dump(),
        "covariates": covariates,
        "covariate_readings": {
            name: _reading(study, name, variables[name]).model_dump() for name in covariates
        },
        "cohort": _size(study).model_dump(),
        "performance": _performance(study, pd.read_parquet(paths.predictions(model)), seed),
        "decision": Decision(threshold=None if None in thresholds else np.mean(thresholds)).model_dump(),
        "bag": bag,
        "cutting": study.preprocessing.model_dump(mode="json"),
        "preprocessing": Store(study.stores(next(iter(study.bags)))[0]).attributes["preprocessing"],
        "tile_side": _tile_side(study),
        "airs": airs.model_dump() if info.section == "airs" else None,
        "synthetic": study.synthetic,
        "folds": [file.stem for file in folds],
        "training_data": TrainingData.load(training_data / TRAINING_DATA).model_dump(),
    }
    weights = [file.with_suffix(".safetensors") for file in folds]
    assemble(paths.model(model), [*folds, *weights, training_data / ELLIPSOID], card)


def _reading(study: Study, name: str, variable: Variable) -> CovariateReading:
    known = {s.patient_id: value for s in study.usable.samples if (value := s.clinical.get(name)) is not None}
    if numbers := [value for value in known.values() if isinstance(value, float)]:
        rounded = (float(f"{value:.2g}") for value in np.percentile(numbers, [5, 50, 95]))
        return CovariateReading(variable=variable, values=tuple(rounded))
    common = (str(value) for value, count in Counter(known.values()).items() if count >= MIN_IN_CATEGORY)
    return CovariateReading(variable=variable, values=tuple(sorted(common)))


def _tables(model: str, fits: Sequence[Path], name: str) -> Iterator[pa.Table]:
    for file in (file for fit in fits for file in fit.glob(f"{name}.parquet")):
        table = pq.read_table(file).replace_schema_metadata()
        yield table.add_column(0, "model", pa.repeat(model, len(table)))


def _tile_side(study: Study) -> tuple[float, float | None] | None:
    """Return the scale of CLAM's tiles. The samples agree on it, so a few will do."""
    stores = {name: Store(entry.features) for name, entry in islice(study.entries.items(), 20)}
    return next(iter(tile_sides(study, stores).values()), None)


def _size(study: Study) -> CohortSize:
    task = study.cohort.task
    y = task.encode([task.outcome(samples[0]) for samples in study.bags.values()])
    patients = {sample.patient_id for sample in study.usable.samples}
    return CohortSize(patients=len(patients), bags=len(y), counts=task.counts(y))


def _performance(study: Study, predictions: pd.DataFrame, seed: int) -> dict[str, Any]:
    metrics = summarise(predictions, study.cohort.task, study.patient_of, seed).set_index("metric")
    estimates: dict[str, Any] = json.loads(metrics[["value", "ci_low", "ci_high"]].to_json(orient="index"))
    return estimates


def _training_data(study: Study, paths: ResultPaths) -> Path:
    """Describe the samples that any fold learnt from, once for all of a study's models."""
    roles = read_csv(paths.table("folds"), ["patient_id"])
    trained_on = set(roles["patient_id"][roles["role"] != "test"])
    patients: dict[str, list[Sample]] = defaultdict(list)
    for sample in study.usable.samples:
        if sample.patient_id in trained_on:
            patients[sample.patient_id].append(sample)
    stores = {
        name: [study.entries[s.sample_id].features for s in samples] for name, samples in patients.items()
    }
    names = {patient: [store.name for store in stores[patient]] for patient in patients}
    folder = paths.fits / digest(source_digest(__name__), names, study.cohort.patients_assumed)
    if folder.exists():
        return folder

    fingerprints = sorted(
        {h for samples in patients.values() for s in samples for h in signatures(study, s.sample_id)}
    )
    salt = digest("salt", fingerprints)  # unique to this cohort, and the same in every run
    hashes = sorted(patient_hashes(study, patients, salt).values())
    measured = sorted(patients, key=names.__getitem__)[:PATIENTS_MEASURED]
    ellipsoid = Ellipsoid.of(
        [[subsample(Store(path).features()) for path in stores[name]] for name in measured]
    )
    with atomic_write(folder, first_wins=True) as draft:
        draft.mkdir()
        TrainingData(fingerprints=fingerprints, patients=hashes, salt=salt).save(draft / TRAINING_DATA)
        (draft / ELLIPSOID).write_bytes(save(vars(ellipsoid)))
    return folder
