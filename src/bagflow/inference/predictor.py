"""Applying a model's folds to bags that have features."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from safetensors.numpy import load

from bagflow.cohort.sample import Sample
from bagflow.errors import InputError, refuse
from bagflow.features.store import Store
from bagflow.inference.bags import StoredFeatures, bag_of
from bagflow.inference.frozen_clusters import frozen_clusters
from bagflow.inference.model_card import ELLIPSOID, FAR_FACTOR, ModelCard
from bagflow.inference.out_of_distribution import Ellipsoid, Features, sphere_distance
from bagflow.inference.overlap import patient_hashes, signatures
from bagflow.inference.prediction_rows import answer_columns, instance_tables, outcome_columns, write_tables
from bagflow.mil.bag import Bag, as_bag
from bagflow.mil.catalogue import MODELS
from bagflow.mil.combination import covariates_of
from bagflow.mil.explanation import Explanation, of_folds
from bagflow.mil.io import load_models, read_file
from bagflow.readers.feature_files.tile_sizes import mixed_tile_sizes
from bagflow.study.consistency import tile_sides
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.devices import choose_device
from bagflow.utils.files import atomic_write
from bagflow.utils.progress import Progress
from bagflow.utils.spreadsheets import write_csv
from bagflow.utils.wording import quoted

log = logging.getLogger(__name__)


class Predictor:
    """A model folder, loaded. Its answer is the mean of its folds' answers."""

    def __init__(self, folder: Path, device: str = "auto") -> None:
        self.card, self.device = ModelCard.read(folder), choose_device(device)
        self.folds = load_models(folder, device)
        self.distance: Callable[[Features], float]
        """From one sample's features to the training data."""
        if sphere := self.card.training_data.sphere:
            self.distance = partial(sphere_distance, sphere)
        else:
            self.distance = Ellipsoid(**load(read_file(folder, dict(self.card), ELLIPSOID))).distance

    def by_fold(self, given: Bag | ArrayLike) -> list[Explanation]:
        bag, airs = as_bag(given), self.card.airs
        bag = replace(bag, features=(features := bag.instances()))
        if airs and airs.features == "frozen":
            bag = replace(bag, clusters=frozen_clusters(features, self.card.cutting, airs, self.device))
        return [next(model.explain([bag])) for model in self.folds.values()]

    def explain(self, bag: Any) -> Explanation:
        """Explain a `Bag`, or an array of features."""
        return of_folds(self.by_fold(bag))

    def columns(self, explanation: Explanation) -> dict[str, Any]:
        """Return the bag's columns of predictions.csv. The thresholds are the mean of the folds'."""
        reference = np.mean([model.calibration_.reference for model in self.folds.values()], axis=0)
        return answer_columns(explanation, self.card.task, reference)

    def warn_of_new_categories(self, patients: Sequence[Mapping[str, str | float | None]]) -> None:
        """Log the values of covariates that no fold learnt."""
        for name in self.card.covariates:
            learnt = [c for model in self.folds.values() for c in covariates_of(model) if c.name == name]
            values = {clinical.get(name) for clinical in patients}
            if new := sorted(str(value) for value in values if all(c.is_new(value) for c in learnt)):
                log.warning(
                    f"The model did not learn {quoted(new)} of `{name}`, and takes them for the average."
                )


def refuse_unfit(card: ModelCard, study: Study, stores: Mapping[str, Store]) -> None:
    """Raise InputError unless there are features, and they were made as the model's were."""
    if not study.entries:
        raise InputError("No sample could be predicted.", *study.exclusion_lines())
    card.refuse_others({name: store.attributes["preprocessing"] for name, store in stores.items()})
    if card.tile_side:
        refuse(mixed_tile_sizes({"the model's training sheet": card.tile_side, **tile_sides(study, stores)}))


def predict_study(
    study: Study, model: Path, device: str, paths: ResultPaths
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predict every bag, and write the model's own predictions and instances.

    Returns the predictions, and each fold's, for `write_predictions`.
    """
    predictor = Predictor(model, device)
    card, stores = predictor.card, {name: Store(entry.features) for name, entry in study.entries.items()}
    refuse_unfit(card, study, stores)
    predictor.warn_of_new_categories([sample.clinical for sample in study.cohort.samples])
    task, in_training = card.task, _in_training(study, card)
    progress = Progress("Predicting", len(study.every_bag), "bags")
    lost = Counter(sample.bag_id for sample in study.cohort.samples if sample.sample_id in study.excluded)
    predictions: list[dict[str, Any]] = []
    by_fold: list[dict[str, Any]] = []

    def scored(name: str, samples: Sequence[Sample]) -> Iterator[pa.Table]:
        features = StoredFeatures([stores[sample.sample_id] for sample in samples])
        features.keep()
        folds, outcome = (
            predictor.by_fold(bag_of(features, samples, card.covariates)),
            outcome_columns(samples, task),
        )
        for ((repeat, fold), fitted), view in zip(predictor.folds.items(), folds, strict=True):
            answer = answer_columns(view, task, fitted.calibration_.reference)
            by_fold.append({"repeat": repeat, "fold": fold} | outcome | answer)
        ends = np.cumsum([len(store) for store in features.stores])
        distance = round(max(map(predictor.distance, np.split(np.asarray(features), ends[:-1]))), 3)
        flags = {
            "in_training": name in in_training,
            "distance": distance,
            "far_from_training": distance > FAR_FACTOR,
            "n_excluded": lost[name],
        }
        explanation = of_folds(folds)
        predictions.append(outcome | predictor.columns(explanation) | flags)
        progress.advance()
        if MODELS.info(card.model).has_instances:
            yield from instance_tables(
                samples, features.stores, explanation, task, model=card.model, repeat=0
            )

    tables = (table for name, samples in study.every_bag.items() for table in scored(name, samples))
    write_tables(tables, paths.instances(card.model))
    with atomic_write(paths.predictions(card.model)) as draft:
        about = {"model": card.model, "repeat": 0, "threshold": card.decision.threshold}
        pd.DataFrame(predictions).assign(**about).to_parquet(draft)
    return pd.DataFrame(predictions), pd.DataFrame(by_fold)


def write_predictions(predictions: pd.DataFrame, by_fold: pd.DataFrame, paths: ResultPaths) -> None:
    """Write predictions.csv and fold_predictions.csv, without the outcome's columns if none is known."""
    for name, table in (("fold_predictions", by_fold), ("predictions", predictions)):
        write_csv(table.dropna(axis=1, how="all"), paths.table(name))


def _in_training(study: Study, card: ModelCard) -> set[str]:
    """Find the bags that hold a training sample, or whose patient has one or was a training patient."""
    known = card.training_data
    fingerprints, hashes = set(known.fingerprints), set(known.patients)
    samples = [sample for samples in study.every_bag.values() for sample in samples]
    patients = {s.patient_id for s in samples if signatures(study, s.sample_id) & fingerprints}
    if hashes and not study.cohort.separate_ids:
        hashed = patient_hashes(study, {sample.patient_id for sample in samples}, known.salt)
        patients |= {patient for patient, value in hashed.items() if value in hashes}
    return {sample.bag_id for sample in samples if sample.patient_id in patients}
