"""Training a study's models on its folds, with all fits in one process or its forks."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from bagflow.errors import InputError
from bagflow.inference.frozen_clusters import cluster_count
from bagflow.mil.catalogue import MODELS
from bagflow.mil.cross_fitting import CrossFitted
from bagflow.mil.factory import make_estimator
from bagflow.mil.settings import ModelSpec, Training
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.training.fit import Fit
from bagflow.training.study_bags import CACHE_GB, StudyBags
from bagflow.utils.devices import choose_device
from bagflow.utils.progress import Progress
from bagflow.utils.threads import in_processes


def cross_validate(
    study: Study,
    folds: Sequence[tuple[tuple[int, int], pd.DataFrame]],
    models: Mapping[str, ModelSpec],
    training: Training,
    validation: float,
    seed: int,
    device: str,
    paths: ResultPaths,
    threads: int,
) -> dict[str, list[Path]]:
    """Train each model on these folds, given as a repeat and fold with its rows of folds.csv.

    Returns each model's fit folders. On a CPU, fits side by side use cores far better than threads do.
    """
    frozen = any(
        MODELS.info(s.model).section == "airs" and s.airs.features == "frozen" for s in models.values()
    )
    data = StudyBags(study, paths.clusters if frozen else None)
    fits: dict[str, list[Fit]] = {name: [] for name in models}
    for (repeat, fold), rows in folds:
        roles = rows.set_index("patient_id")["role"].reindex(data.patients)
        train, test = np.flatnonzero(roles.isin(["train", "val"])), np.flatnonzero(roles == "test")
        for name, spec in models.items():
            shared = {"validation": validation, "seed": seed + int(repeat), "device": device}
            estimator = _estimator(spec, study, training.model_dump() | shared)
            fits[name].append(
                Fit(spec.model, estimator, data, int(repeat), int(fold), train, test, paths.fits)
            )

    untested = {fit.folder: fit for of_model in fits.values() for fit in of_model if not fit.folder.exists()}
    plain = chain.from_iterable(zip_longest(*(fit.plain for fit in untested.values())))  # the largest first
    untrained = {fit.members_folder: fit for fit in plain if fit and not fit.members_folder.exists()}
    if untested:
        data.load()
        on_gpu = choose_device(device).type == "cuda"
        workers = 1 if on_gpu else min(threads, max(len(untrained), len(untested)))
        torch.set_num_threads(threads // workers)
        torch.set_flush_denormal(True)  # dead units drift there, which slows a CPU severalfold
        import_module("torch._dynamo")  # once for all workers, whose optimisers would each import it
        _run("Training", Fit.train_members, list(untrained.values()), workers)
        _run("Testing", Fit.test_and_save, list(untested.values()), workers)
    return {name: [fit.folder for fit in of_model] for name, of_model in fits.items()}


def _run(doing: str, step: Callable[[Fit], None], fits: Sequence[Fit], workers: int) -> None:
    progress = Progress(doing, len(fits), "fits")
    for _ in in_processes(step, fits, workers):
        progress.advance()


def _estimator(spec: ModelSpec, study: Study, settings: dict[str, Any]) -> CrossFitted:
    info, task, airs = MODELS.info(spec.model), study.cohort.task, spec.airs
    if not info.supports(task):
        raise InputError(f"The model `{spec.model}` cannot take {task.kind}. Remove it from `models`.")
    if info.section == "airs":
        settings = settings | {
            "clusters": cluster_count(airs, study.preprocessing),
            "clustering": "precomputed" if airs.features == "frozen" else airs.clustering,
            "pooling": airs.pooling,
        }
    return make_estimator(spec.model, task=task, cache_gb=CACHE_GB, **settings)
