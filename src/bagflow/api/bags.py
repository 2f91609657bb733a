"""Open a study's bags, or make one from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.paths import default_id
from bagflow.cohort.sample import Cohort, ImageSource, Sample
from bagflow.cohort.sheet import ParsedSheet
from bagflow.config import load_config
from bagflow.errors import InputError, SampleError
from bagflow.features.cache import CacheEntry
from bagflow.features.fingerprints import Fingerprints
from bagflow.features.store import Store, StoredBags
from bagflow.inference.bags import StoredFeatures
from bagflow.mil import bag as mil
from bagflow.readers.base import Positions
from bagflow.readers.feature_files.modality import described, mixed_feature_problems
from bagflow.readers.preprocessing import Preprocessing
from bagflow.study.collect import collect
from bagflow.study.finished import finished_study
from bagflow.study.intake import make_study
from bagflow.study.shards import make_shards
from bagflow.study.study import Study
from bagflow.tasks.classification import Classification
from bagflow.utils.threads import available_threads
from bagflow.utils.wording import quoted

Clinical = Mapping[str, str | float | None]


@dataclass(frozen=True)
class Origin:
    """Where a bag came from, which a heatmap needs to show the scan."""

    sample: Sample
    entry: CacheEntry
    preprocessing: Preprocessing


@dataclass(frozen=True)
class Bag:
    """Hold one sample's instances and outcome. The arrays are read from disk each time they are used.

    Get one from `open_study`, `open_bag` or `extract`.

    Attributes
    ----------
    name
        The sample's id.
    label
        The class, grade or measurement, if it is known.
    patient_id
        The patient, if the bag comes from a study.
    time, event
        For a survival target: the time in the target's unit, and whether the event happened then.
    clinical
        The study's covariates and subgroups by name. None stands for a missing value.

    Examples
    --------
    >>> bag = open_study("results/biopsies/targets/os")[0]
    >>> bag.time, bag.event, bag.clinical["Age"], bag.features.shape
    """

    name: str
    store: Store = field(repr=False)
    label: str | float | None = None
    patient_id: str | None = None
    time: float | None = None
    event: bool | None = None
    clinical: Clinical = field(default_factory=dict, hash=False)
    origin: Origin | None = field(default=None, repr=False, compare=False)

    @property
    def features(self) -> NDArray[np.float16]:
        """Read the features, with one row for each instance."""
        return self.store.features()

    @property
    def coords(self) -> Positions:
        """Read each tile's top-left corner in level-0 pixels, or for CT its voxel indices."""
        return self.store.coords()

    @property
    def attributes(self) -> dict[str, Any]:
        """Describe the scan, and under "preprocessing" how its features were made."""
        return self.store.attributes


def open_study(folder: str | Path) -> list[Bag]:
    """Open the samples of a study that have features, in order of id.

    Parameters
    ----------
    folder
        `results/<study>`, one of its `targets/<name>` or `external/<cohort>`, or a prediction's folder.
        In a study with `targets`, only a target's folder has outcomes.

    Returns
    -------
    list of Bag
        One for each sample, including those whose outcome is not known.

    Examples
    --------
    >>> bags = open_study("results/colon")
    >>> labels = [bag.label for bag in bags]
    """
    study = finished_study(Path(folder).expanduser())
    return [_bag_of(study, sample) for sample in study.cohort.samples if sample.sample_id in study.entries]


def open_bag(store: str | Path) -> Bag:
    """Open one sample's features, with no outcome and no picture of its scan.

    Parameters
    ----------
    store
        A feature store. The `features` column of a study's samples.csv names each, relative to that file.

    Examples
    --------
    >>> samples = pd.read_csv("results/colon/samples.csv")
    >>> bag = open_bag(Path("results/colon", samples["features"][0]))
    """
    if not (path := Path(store).expanduser()).is_dir():
        raise InputError(f"{store} is not a feature store. For a slide or a feature file, use `extract`.")
    return Bag(path.stem, Store(path))


def extract(path: str | Path, mpp: float | None = None, **config: Any) -> Bag:
    """Make a bag from one file, as a study would. The features are kept, so a second call is immediate.

    Parameters
    ----------
    path
        A slide, a CT volume, a folder of tiles or another tool's feature file.
    mpp
        The slide's micrometres per pixel, in place of what its file states.
    **config
        Keys of a config, such as `tiling`, `ct`, `encoder` and `store`.

    Raises
    ------
    InputError
        If the file does not exist, or a setting is wrong.
    SampleError
        If the file gives no bag, as when it is damaged or holds no tissue.

    Examples
    --------
    >>> bag = extract("new/a.svs", tiling={"mpp": 1.0}, encoder={"name": "phikon"})
    """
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
        shard.tile(available_threads())
        shard.extract(available_threads())
    study, stores = collect(planned)
    if name in study.excluded:
        raise SampleError(f"{name}: {study.excluded[name]}")
    return Bag(name, stores[name], origin=Origin(sample, study.entries[name], study.preprocessing))


def features_of(bags: Sequence[Bag], covariates: Sequence[str] = ()) -> mil.AnyBags:
    """Prepare bags for an estimator. Their features are read only when it needs them.

    Parameters
    ----------
    bags
        Bags whose features were all made in the same way. Any others raise InputError.
    covariates
        The names of the bags' `clinical` values to pass on, for `clinical` and `<model>+clinical`.

    Returns
    -------
    sequence
        An (instances, features) array for each bag. With `covariates`, a `bagflow.mil.bag.Bag` for each.

    Examples
    --------
    >>> estimator("linear+clinical").fit(features_of(bags, ["Age", "Sex"]), labels, groups=patients)
    """
    made = {f"{n}: {bag.name}": described(bag.attributes["preprocessing"]) for n, bag in enumerate(bags)}
    if problems := mixed_feature_problems(made):
        raise InputError(*problems)
    if not covariates:
        return StoredBags([[bag.store] for bag in bags])
    for bag in bags:
        if lacking := [name for name in covariates if name not in bag.clinical]:
            known = quoted(bag.clinical) or "none"
            raise InputError(f"`{bag.name}` lacks the covariates {quoted(lacking)}. It has {known}.")
    return [
        mil.Bag(StoredFeatures([bag.store]), clinical={name: bag.clinical[name] for name in covariates})
        for bag in bags
    ]


def _bag_of(study: Study, sample: Sample) -> Bag:
    entry = study.entries[sample.sample_id]
    known = sample.model_dump(include={"label", "patient_id", "time", "event", "clinical"})
    return Bag(
        sample.sample_id, Store(entry.features), **known, origin=Origin(sample, entry, study.preprocessing)
    )
