"""A bag of instances, as every estimator takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


@dataclass(frozen=True, eq=False)
class Bag:
    """A bag's features, with whatever else is known of it. A bare array of features will also do.

    Parameters
    ----------
    features
        (instances, features). Anything that NumPy can turn into an array, so it may be read when needed.
    coords
        (instances, 2 or 3): where each instance lies.
    clusters
        (instances,): each instance's cluster, for DSMIRL with `clustering="precomputed"`.
    clinical
        The patient's covariates by name, for the clinical and the joint model. None stands for missing.

    Examples
    --------
    >>> bag = Bag(np.zeros((100, 1024)), clinical={"Age": 61.0, "Stage": "II"})
    """

    features: ArrayLike
    coords: NDArray[Any] | None = None
    clusters: NDArray[Any] | None = None
    clinical: Mapping[str, str | float | None] = field(default_factory=dict)

    def instances(self, number: int = 0) -> NDArray[Any]:
        """Read the features, as float16 or float32. `number` names the bag in an error."""
        features = np.asarray(self.features)
        if features.ndim != 2 or not features.size:
            raise ValueError(f"bag {number} has shape {features.shape}, and must be (instances, features)")
        return np.require(features, np.float16 if features.dtype == np.float16 else np.float32, ["C", "W"])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.features, dtype, copy=copy)


AnyBags = Sequence[Bag | ArrayLike]


def as_bag(bag: Bag | ArrayLike) -> Bag:
    return bag if isinstance(bag, Bag) else Bag(bag)
