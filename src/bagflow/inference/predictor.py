"""Apply a model's folds to bags that have features."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bagflow.cohort.sample import Sample
from bagflow.errors import InputError
from bagflow.features.store import Store, StoredBags
from bagflow.inference import prediction_rows
from bagflow.inference.frozen_clusters import frozen_clusters
from bagflow.inference.model_card import FAR_FACTOR, ModelCard
from bagflow.mil.bag import Bag
from bagflow.mil.io import load_models
from bagflow.mil.neural import Explanation
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.devices import choose_device
from bagflow.utils.files import atomic_write
from bagflow.utils.progress import Progress
from bagflow.utils.spreadsheets import write_csv


class Predictor:
    """A model folder, loaded."""

    def __init__(self, folder: Path, device: str = "auto") -> None:
        self.card, self.device = ModelCard.read(folder), choose_device(device)
        self.folds = load_models(folder, device)

    def by_fold(self, bag: NDArray[np.float16]) -> list[Explanation]:
        airs, clusters = self.card.airs, None
        if airs and airs.features == "frozen":
            clusters = frozen_clusters(bag, self.card.cutting, airs, self.device)
        return [next(model.explain([Bag(bag, clusters=clusters)])) for model in self.folds.values()]


def combined(folds: Sequence[Explanation]) -> Explanation:
    """Means, and a vote on the representatives. Clusters have neither: they are the most typical fold's."""
    averaged = ("bag_probabilities", "class_probabilities", "probability", "attention")
    means = {name: np.mean([getattr(fold, name) for fold in folds], axis=0) for name in averaged}
    typical = min(folds, key=lambda fold: abs(fold.bag_probabilities - means["bag_probabilities"]).sum())
    votes = np.mean([fold.representative for fold in folds], axis=0)
    return replace(typical, **means, representative=votes >= min(0.5, votes.max()))


def predict_study(study: Study, model: Path, device: str, paths: ResultPaths) -> None:
    """Write a model's predictions for every bag, and its scores for their instances."""
    if not study.entries:
        raise InputError("No sample could be predicted.", *study.exclusion_lines())
    predictor = Predictor(model, device)
    card, stores = predictor.card, {name: Store(item.features) for name, item in study.entries.items()}
    card.refuse_others({name: store.attributes["preprocessing"] for name, store in stores.items()})
    classes, known, where = card.classes, card.training_data, {"model": card.model, "repeat": 0}
    seen, bags = set(known.fingerprints), study.every_bag
    progress = Progress("Predicting", len(bags), "bags")
    lost = Counter(sample.bag_id for sample in study.cohort.samples if sample.sample_id in study.excluded)
    predictions: list[dict[str, object]] = []
    by_fold: list[dict[str, object]] = []

    def scored(samples: list[Sample]) -> Iterator[pa.Table]:
        own = [stores[sample.sample_id] for sample in samples]
        bag, named = StoredBags([own])[0], max(samples, key=lambda sample: sample.label is not None)
        folds = predictor.by_fold(bag)
        for (repeat, fold), explanation in zip(predictor.folds, folds, strict=True):
            by_fold.append(
                {"repeat": repeat, "fold": fold} | prediction_rows.prediction(named, explanation, classes)
            )
        distance = max(map(known.distance, np.split(bag, np.cumsum([len(store) for store in own])[:-1])))
        flags = {
            "in_training": any(study.entries[sample.sample_id].fingerprint in seen for sample in samples),
            "distance": round(distance, 3),
            "far_from_training": distance > FAR_FACTOR,
            "n_excluded": lost[named.bag_id],
        }
        explanation = combined(folds)
        predictions.append(prediction_rows.prediction(named, explanation, classes) | flags)
        for columns in prediction_rows.instances(samples, own, explanation, classes):
            yield pa.Table.from_pandas(pd.DataFrame(where | columns), preserve_index=False)
        progress.advance()

    tables = (table for samples in bags.values() for table in scored(samples))
    first = next(tables)
    with atomic_write(paths.instances(card.model)) as draft, pq.ParquetWriter(draft, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    with atomic_write(paths.predictions(card.model)) as draft:
        pd.DataFrame(predictions).assign(**where).to_parquet(draft)
    for name, rows in (("fold_predictions", by_fold), ("predictions", predictions)):
        write_csv(pd.DataFrame(rows).dropna(axis=1, how="all"), paths.table(name))
