"""One model on one fold: training its members, and then putting it together, calibrating and testing it.

Both results are kept in folders named after all that shapes them. So the ensemble shares DSMIRL's members,
and a new threshold or covariate trains no network again.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from platform import python_version

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from safetensors.torch import load_file
from sklearn.base import clone

from bagflow import __version__
from bagflow.inference.prediction_rows import answer_columns, instance_tables, outcome_columns, write_tables
from bagflow.mil.calibration import InnerScores
from bagflow.mil.catalogue import MODELS
from bagflow.mil.combination import Combination
from bagflow.mil.cross_fitting import CrossFitted
from bagflow.mil.estimator import Indices
from bagflow.mil.io import fold_name, save_model
from bagflow.training.study_bags import StudyBags
from bagflow.utils.files import atomic_write, digest, discard
from bagflow.utils.source import source_digest

VERSIONS = {
    "Python": python_version(),
    "bagflow": __version__,
    "torch": torch.__version__,
    "numpy": np.__version__,
}


@dataclass(frozen=True, eq=False)
class Fit:
    """One model, or one part of a model, on one fold."""

    name: str
    estimator: CrossFitted
    data: StudyBags
    repeat: int
    fold: int
    train: Indices
    test: Indices
    cache: Path

    @cached_property
    def parts(self) -> "list[Fit]":
        parts = self.estimator.parts() if isinstance(self.estimator, Combination) else {}
        return [replace(self, name=name, estimator=part) for name, part in parts.items()]

    @property
    def plain(self) -> "list[Fit]":
        """The fits that have members of their own: this one, or those that it combines."""
        return [fit for part in self.parts for fit in part.plain] or [self]

    @cached_property
    def members_folder(self) -> Path:
        task, info = self.data.task, MODELS.info(self.name)
        settings = self.estimator.get_params() | {"task": task.model_dump(exclude=task.answer_settings)}
        frozen = settings.get("clustering") == "precomputed" and self.data.clusters_digest
        data = self.data.digest(self.train, info), frozen
        return self.cache / digest(self.name, MODELS.digest(self.name), VERSIONS, settings, data)

    @cached_property
    def folder(self) -> Path:
        members = [fit.members_folder.name for fit in self.plain]
        data = self.data.task.model_dump(), self.data.digest(self.test, MODELS.info(self.name))
        return self.cache / digest(self.name, source_digest(__name__), members, data, self.repeat, self.fold)

    def train_members(self) -> None:
        data, checkpoints = self.data, self.members_folder.with_suffix(".checkpoints")
        bags, outcomes = [data.bags[row] for row in self.train], data.outcomes[self.train]
        model = clone(self.estimator).fit(bags, outcomes, data.patients[self.train], checkpoints)
        with atomic_write(self.members_folder, first_wins=True) as draft:
            draft.mkdir()
            save_model(draft / "members", model, {})
            np.savez(draft / "inner.npz", **vars(model.inner_))
        discard(checkpoints)

    def calibrated(self) -> CrossFitted:
        model: CrossFitted = clone(self.estimator)
        task = self.data.task
        y = task.encode(self.data.outcomes[self.train])
        if isinstance(model, Combination):
            model.task_ = task
            model.inner_ = model.combine({part.name: part.calibrated() for part in self.parts}, y)
        else:
            described = json.loads((self.members_folder / "members.json").read_bytes())
            model.restore(load_file(self.members_folder / "members.safetensors"), described, task)
            model.inner_ = InnerScores(**np.load(self.members_folder / "inner.npz"))
        return model.calibrate(y)

    def test_and_save(self) -> None:
        model, data, task = self.calibrated(), self.data, self.data.task
        place, predictions = {"repeat": self.repeat, "fold": self.fold}, []

        def tested() -> Iterator[pa.Table]:
            for row, view in zip(self.test, model.explain([data.bags[r] for r in self.test]), strict=True):
                answer = answer_columns(view, task, model.calibration_.reference)
                predictions.append(place | outcome_columns(data.samples[row], task) | answer)
                if MODELS.info(self.name).has_instances:
                    yield from instance_tables(
                        data.samples[row], data.features[row].stores, view, task, **place
                    )

        with atomic_write(self.folder, first_wins=True) as draft:
            draft.mkdir()
            save_model(draft / fold_name(self.repeat, self.fold), model, place | {"versions": VERSIONS})
            write_tables(tested(), draft / "instances.parquet")
            if predictions:
                pd.DataFrame(predictions).to_parquet(draft / "predictions.parquet")
