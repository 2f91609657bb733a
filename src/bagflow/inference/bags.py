"""A study's bags, whose features are read from the store when a model asks for them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bagflow.cohort.sample import Sample
from bagflow.features.store import Store, StoredBags
from bagflow.mil.bag import Bag


class StoredFeatures:
    """The instances of some stores, one store after another. NumPy takes it for an array."""

    def __init__(self, stores: Sequence[Store]) -> None:
        self.stores = stores
        self._kept: NDArray[np.float16] | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[np.float16]:
        features = StoredBags([self.stores])[0] if self._kept is None else self._kept
        return np.array(features, dtype, copy=copy or None)

    def keep(self) -> int:
        """Hold the features in memory from now on, and return their bytes."""
        self._kept = np.asarray(self)
        return self._kept.nbytes


def cache_in_memory(bags: Sequence[StoredFeatures], gigabytes: float) -> None:
    """Hold the first bags in memory, until they fill this much."""
    room = gigabytes * 2**30
    for features in bags:
        if (room := room - features.keep()) <= 0:
            break


def bag_of(
    features: StoredFeatures,
    samples: Sequence[Sample],
    covariates: Sequence[str],
    clusters: NDArray[np.uint8] | None = None,
) -> Bag:
    """Make the bag of these samples. A covariate has the value of the first that knows it."""
    clinical = {
        name: next((s.clinical[name] for s in samples if s.clinical[name] is not None), None)
        for name in covariates
        if name in samples[0].clinical
    }
    return Bag(features, clusters=clusters, clinical=clinical)
