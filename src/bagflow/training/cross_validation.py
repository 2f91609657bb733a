"""Train one model on some folds, and score the bags and instances that each of them held out."""

from pathlib import Path
from platform import python_version

import numpy as np
import pandas as pd
import torch

from bagflow import __version__
from bagflow.cohort.sites import require_fold
from bagflow.features.store import Store, StoredBags
from bagflow.inference import prediction_rows
from bagflow.mil.catalogue import MODELS
from bagflow.mil.estimator import Split
from bagflow.mil.io import fold_name, save_fold
from bagflow.mil.neural import NeuralClassifier
from bagflow.mil.trainer import Epoch
from bagflow.stages.requests import Train
from bagflow.study.study import CLUSTERS, STUDY, Study
from bagflow.utils.files import atomic_write, digest, discard
from bagflow.utils.progress import Progress
from bagflow.utils.spreadsheets import read_csv

CACHE_GB = 0.25
"""The rest streams through the system's page cache, which folds share and a scheduler can take back."""
VERSIONS = {
    "Python": python_version(),
    "bagflow": __version__,
    "torch": torch.__version__,
    "numpy": np.__version__,
}


def run(request: Train, threads: int) -> None:
    torch.set_flush_denormal(True)  # weight decay drives dead units there, which slows a CPU severalfold
    study = Study.load(request.folder / STUDY)
    bags = _bags(request, study)
    roles = read_csv(request.folder / "folds.csv", ["patient_id"]).set_index(["repeat", "fold", "patient_id"])
    patients = [study.patient_of[bag] for bag in study.bags]
    with atomic_write(request.output) as draft:
        draft.mkdir()
        for repeat, fold in request.folds:
            require_fold(fold, dealt=len(roles.index.unique("fold")))
            own = roles["role"].loc[[(repeat, fold, patient) for patient in patients]]
            _fit_fold(request, study, bags, own, (repeat, fold), draft)
    discard(_checkpoints(request))


def _checkpoints(request: Train) -> Path:
    return request.output.with_name(f"{request.output.name}.checkpoints")


def _fit_fold(
    request: Train, study: Study, bags: StoredBags, roles: pd.Series, place: tuple[int, int], folder: Path
) -> None:
    classes, members = study.cohort.task, list(study.bags.values())
    labels = [classes.names.index(str(samples[0].label)) for samples in members]
    train, val, test = (np.flatnonzero(roles == role) for role in ("train", "val", "test"))
    progress = Progress(f"Training {request.name}, {fold_name(*place)}", request.training.epochs, "epochs")
    curve = []

    def record(epoch: Epoch) -> None:
        curve.append(
            {"epoch": epoch.number, "train_loss": epoch.train_loss[0], "val_loss": epoch.val_loss[0]}
        )
        progress.advance()

    stores = [store.path.name for own in bags.stores for store in own]
    fit = digest(request.model_dump_json(), place, stores, labels, roles.tolist(), classes.names, __version__)
    estimator = _estimator(request, study, place[0])
    (model,) = estimator.fit_splits(bags, labels, [Split(train, val)], record, _checkpoints(request) / fit)
    save_fold(folder, *place, model, {"curve": curve, "versions": VERSIONS})

    where = {"model": request.name, "repeat": place[0], "fold": place[1]}
    predictions, instances = [], []
    for row, explanation in zip(test.tolist(), model.explain(bags.subset(test)), strict=True):
        predictions.append(where | prediction_rows.prediction(members[row][0], explanation, classes))
        for columns in prediction_rows.instances(members[row], bags.stores[row], explanation, classes):
            instances.append(pd.DataFrame(where | columns))
    pd.DataFrame(predictions).to_parquet(folder / f"predictions-{fold_name(*place)}.parquet")
    pd.concat(instances).to_parquet(folder / f"instances-{fold_name(*place)}.parquet", index=False)


def _bags(request: Train, study: Study) -> StoredBags:
    stores = [[Store(path) for path in study.stores(bag)] for bag in study.bags]
    if request.airs and request.airs.features == "frozen":
        with np.load(request.folder / CLUSTERS) as clusters:
            return StoredBags(stores, last_columns=list(clusters.values()))
    return StoredBags(stores)


def _estimator(request: Train, study: Study, repeat: int) -> NeuralClassifier:
    classes = study.cohort.task
    model = MODELS[request.model](
        **request.training.model_dump(),
        negative=None if classes.negative is None else classes.names.index(classes.negative),
        mixed_precision=True,
        cache_gb=CACHE_GB,
        seed=request.seed + repeat,
        device=request.device,
    )
    if airs := request.airs:
        clustering = "precomputed" if airs.features == "frozen" else airs.clustering
        model.set_params(
            clusters=study.preprocessing.clusters(airs), clustering=clustering, pooling=airs.pooling
        )
    return model
