"""bagflow in a notebook: open or extract bags, fit an estimator, draw a heatmap. See docs/python.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bagflow.cohort.paths import default_id
from bagflow.cohort.sample import Cohort, ImageSource, Sample
from bagflow.cohort.sheet import ParsedSheet
from bagflow.config import load_config
from bagflow.errors import InputError, SampleError
from bagflow.features.cache import CacheEntry
from bagflow.features.fingerprints import Fingerprints
from bagflow.features.store import Store, StoredBags
from bagflow.features.tile_sets import load_tile_set
from bagflow.inference import prediction_rows
from bagflow.inference.predictor import Predictor
from bagflow.mil.cross_fitting import CrossFitted
from bagflow.mil.explanation import Explanation
from bagflow.mil.factory import make_estimator
from bagflow.readers.base import Positions
from bagflow.readers.feature_files.modality import bare_tile_set, described, mixtures
from bagflow.readers.preprocessing import Preprocessing
from bagflow.render import heatmaps
from bagflow.render.layers import layers_of
from bagflow.render.slide import SlideView
from bagflow.study.collect import collect
from bagflow.study.finished import finished_study
from bagflow.study.intake import make_study
from bagflow.study.shards import make_shards
from bagflow.tasks.classification import Classification
from bagflow.utils.threads import granted

__all__ = ["Bag", "Model", "estimator", "extract", "features_of", "heatmap", "open_bag", "open_study"]


@dataclass(frozen=True)
class Bag:
    """One sample's instances. Its arrays are read from the store each time they are asked for."""

    name: str
    store: Store = field(repr=False)
    label: str | float | None = None
    patient_id: str | None = None
    origin: tuple[CacheEntry, Preprocessing] | None = field(default=None, repr=False)
    """Its scan and how that was cut, where they are known."""

    @property
    def features(self) -> NDArray[np.float16]:
        return self.store.features()

    @property
    def coords(self) -> Positions:
        return self.store.coords()

    @property
    def attributes(self) -> dict[str, Any]:
        return self.store.attributes


def open_bag(store: str | Path) -> Bag:
    """A feature store, as the `features` column of a study's samples.csv names it."""
    if not Path(store).is_dir():
        raise InputError(f"{store} is not a feature store. For a slide or a feature file, use `extract`.")
    return Bag(Path(store).stem, Store(Path(store)))


def open_study(folder: str | Path) -> list[Bag]:
    """The samples of results/<study> that have features, in order of id."""
    study = finished_study(Path(folder))
    return [
        Bag(
            sample.sample_id,
            Store(item.features),
            sample.label,
            sample.patient_id,
            (item, study.preprocessing),
        )
        for sample in study.cohort.samples
        if (item := study.entries.get(sample.sample_id))
    ]


def extract(path: str | Path, mpp: float | None = None, **config: Any) -> Bag:
    """One slide, volume or feature file, through the workflow's stages. `config` holds a config's keys."""
    path, settings = Path(path).expanduser().absolute(), load_config(config)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    name = default_id(path)
    sample = Sample(sample_id=name, patient_id=name, bag_id=name, scan=ImageSource(path=path, mpp=mpp))
    sheet = ParsedSheet(Cohort(samples=(sample,), task=Classification(names=())), [], [])
    fingerprints = Fingerprints(settings.store.expanduser())
    planned, problems = make_study(settings, sheet, fingerprints)
    fingerprints.save()
    if problems:
        raise InputError(*problems)
    for shard in make_shards(settings, planned).values():
        shard.tile(granted())
        shard.extract(granted())
    study, stores = collect(planned)
    if name in study.excluded:
        raise SampleError(f"{name}: {study.excluded[name]}")
    return Bag(name, stores[name], origin=(study.entries[name], study.preprocessing))


def features_of(bags: Sequence[Bag]) -> StoredBags:
    """What an estimator takes: a sequence of arrays, each read only when it is needed."""
    makes = {f"{n}: {bag.name}": described(bag.attributes["preprocessing"]) for n, bag in enumerate(bags)}
    if problems := mixtures(makes):
        raise InputError(*problems)
    return StoredBags([[bag.store] for bag in bags])


def estimator(name: str = "dsmirl", **settings: Any) -> CrossFitted:
    """A scikit-learn classifier over bags, named as in a config's `models`, with the workflow's defaults."""
    return make_estimator(name, **settings)


class Model(Predictor):
    """A model folder, whose folds answer together as in `bagflow predict`."""

    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        super().__init__(Path(folder), device)

    def explain(self, bag: Bag) -> Explanation:
        self.card.refuse_others({bag.name: bag.attributes["preprocessing"]})
        return super().explain(bag.features)

    def predict(self, bag: Bag) -> dict[str, float]:
        """Each class's probability."""
        return dict(zip(self.card.task.classes, self.explain(bag).bag_probabilities.tolist(), strict=True))


def heatmap(bag: Bag, model: Model | CrossFitted) -> Figure:
    """A slide as the model sees it, over the tissue or, where there is no picture of that, the tile grid."""
    coords, made = bag.coords, bag.attributes
    if coords.shape[1] != 2:
        raise InputError(f"`{bag.name}` is a CT volume. `bagflow predict` draws its heatmap.")
    if isinstance(model, Model):
        classes, explanation = model.card.task, Model.explain(model, bag)
    else:
        classes = model.task_
        explanation = next(model.explain([bag.features]))
    values = prediction_rows.instance_columns(explanation, classes)
    instances, tiles = pd.DataFrame(coords, columns=["x", "y"]).assign(**values), {}
    if bag.origin:
        (item, preprocessing), tile_set = bag.origin, load_tile_set(bag.origin[0].tile_set)
        if not preprocessing.imported and item.scan.path.exists():
            tiles = heatmaps.read_top_tiles(item.scan, preprocessing, tile_set, classes, [instances])
    else:
        tile_set = bare_tile_set(coords, made["extent"], made["unit"], made["mpp"], {})
    likeliest = explanation.bag_probabilities.argmax()
    caption = f"Predicted: {classes.names[likeliest]} (p = {explanation.bag_probabilities[likeliest]:.2f})"
    return heatmaps.as_figure(
        SlideView(tile_set, layers_of(classes), tiles).draw(instances, bag.name, [caption])
    )
