"""Training models on a study's folds, and scoring the bags and instances that each fold held out.

A fit is named after all that shapes it, so a finished one is never trained again, whoever asks for it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from platform import python_version

import numpy as np
import pandas as pd
import torch

from bagflow import __version__
from bagflow.features.store import Store
from bagflow.inference import prediction_rows
from bagflow.inference.bags import StoredFeatures
from bagflow.inference.frozen_clusters import cluster_count
from bagflow.mil.bag import Bag
from bagflow.mil.catalogue import MODELS
from bagflow.mil.estimator import Split
from bagflow.mil.io import save_fold
from bagflow.mil.neural import NeuralClassifier
from bagflow.mil.settings import ModelSpec, Training
from bagflow.mil.trainer import Epoch
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.devices import choose_device
from bagflow.utils.files import atomic_write, digest, discard
from bagflow.utils.progress import Progress
from bagflow.utils.source import source_digest
from bagflow.utils.threads import in_processes

CACHE_GB = 0.25
"""The rest streams through the system's page cache, which folds share and a scheduler can take back."""
VERSIONS = {
    "Python": python_version(),
    "bagflow": __version__,
    "torch": torch.__version__,
    "numpy": np.__version__,
}


@dataclass(frozen=True)
class Fit:
    """One model on one fold."""

    estimator: NeuralClassifier
    bags: list[Bag]
    stores: list[list[Store]]
    repeat: int
    fold: int
    roles: pd.Series
    """Of each bag: train, val or test."""
    folder: Path


def cross_validate(
    study: Study,
    folds: Sequence[tuple[tuple[int, int], pd.DataFrame]],
    models: Mapping[str, ModelSpec],
    training: Training,
    seed: int,
    device: str,
    paths: ResultPaths,
    threads: int,
) -> dict[str, list[Path]]:
    """Train each model on these folds, given as a repeat and fold with its rows of folds.csv.

    Returns each model's fit folders. On a CPU, fits side by side use cores far better than threads do.
    """
    stores = [[Store(path) for path in study.stores(bag)] for bag in study.bags]
    described = [
        [(s.sample_id, s.bag_id, s.label, study.entries[s.sample_id].features.name) for s in samples]
        for samples in study.bags.values()
    ]
    data = digest(described, study.cohort.task.model_dump(), VERSIONS)
    fits: dict[str, list[Fit]] = {name: [] for name in models}
    for (repeat, fold), rows in folds:
        roles = rows.set_index("patient_id")["role"].loc[[study.patient_of[bag] for bag in study.bags]]
        for name, spec in models.items():
            estimator = _estimator(spec, training, study, seed + repeat, device)
            frozen = estimator.get_params().get("clustering") == "precomputed"
            clusters = list(np.load(paths.clusters).values()) if frozen else [None] * len(stores)
            bags = [Bag(StoredFeatures(s), clusters=c) for s, c in zip(stores, clusters, strict=True)]
            code = source_digest(__name__, type(estimator).__module__)
            settings = estimator.get_params(), frozen and spec.airs.clustering
            key = digest(code, settings, data, int(repeat), int(fold), roles.tolist())
            fits[name].append(Fit(estimator, bags, stores, int(repeat), int(fold), roles, paths.fits / key))

    waiting = [fit for of_model in fits.values() for fit in of_model if not fit.folder.exists()]
    workers = 1 if choose_device(device).type == "cuda" else max(1, min(threads, len(waiting)))
    torch.set_num_threads(threads // workers)
    progress = Progress("Training", len(waiting), "fits")
    for _ in in_processes(lambda fit: _train(fit, study), waiting, workers):
        progress.advance()
    return {name: [fit.folder for fit in of_model] for name, of_model in fits.items()}


def _train(fit: Fit, study: Study) -> None:
    torch.set_flush_denormal(True)  # weight decay drives dead units there, which slows a CPU severalfold
    classes, members, bags = study.cohort.task, list(study.bags.values()), fit.bags
    labels = [classes.names.index(str(samples[0].label)) for samples in members]
    train, val, test = (np.flatnonzero(fit.roles == role) for role in ("train", "val", "test"))
    curve, checkpoints = [], fit.folder.with_suffix(".checkpoints")

    def record(epoch: Epoch) -> None:
        curve.append(
            {"epoch": epoch.number, "train_loss": epoch.train_loss[0], "val_loss": epoch.val_loss[0]}
        )

    (model,) = fit.estimator.fit_splits(bags, labels, [Split(train, val)], record, checkpoints)
    where = {"repeat": fit.repeat, "fold": fit.fold}
    predictions, instances = [], []
    for row, explanation in zip(test.tolist(), model.explain([bags[row] for row in test]), strict=True):
        predictions.append(where | prediction_rows.prediction(members[row][0], explanation, classes))
        for columns in prediction_rows.instances(members[row], fit.stores[row], explanation, classes):
            instances.append(pd.DataFrame(where | columns))
    with atomic_write(fit.folder, first_wins=True) as draft:
        draft.mkdir()
        save_fold(draft, fit.repeat, fit.fold, model, {"curve": curve, "versions": VERSIONS})
        pd.DataFrame(predictions).to_parquet(draft / "predictions.parquet")
        pd.concat(instances).to_parquet(draft / "instances.parquet", index=False)
    discard(checkpoints)


def _estimator(spec: ModelSpec, training: Training, study: Study, seed: int, device: str) -> NeuralClassifier:
    classes, airs = study.cohort.task, spec.airs
    model = MODELS[spec.model](
        **training.model_dump(),
        negative=None if classes.negative is None else classes.names.index(classes.negative),
        mixed_precision=True,
        cache_gb=CACHE_GB,
        seed=seed,
        device=device,
    )
    if MODELS.info(spec.model).section == "airs":
        clustering = "precomputed" if airs.features == "frozen" else airs.clustering
        clusters = cluster_count(airs, study.preprocessing)
        model.set_params(clusters=clusters, clustering=clustering, pooling=airs.pooling)
    return model
