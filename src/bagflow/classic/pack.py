"""Bags laid end to end in one array, so that work on all of them is one NumPy call."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import InputError
from bagflow.mil.estimator import Bags, Indices

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Pack:
    """The reductions take one value, or one row, for each instance and give one for each bag."""

    instances: Floats
    sizes: Indices

    @classmethod
    def of(cls, bags: Bags) -> Self:
        arrays = [np.asarray(bag, np.float64) for bag in bags]
        if not arrays or any(bag.ndim != 2 or not bag.size for bag in arrays):
            raise InputError("Give a list of bags, each a 2-D array of at least one instance by features.")
        if len(widths := {bag.shape[1] for bag in arrays}) > 1:
            raise InputError(f"Every bag needs the same number of features, but they have {sorted(widths)}.")
        instances = np.concatenate(arrays)
        if not np.isfinite(instances).all():
            raise InputError("A bag holds a missing or infinite value. Fill it in or drop that feature.")
        return cls(instances, np.array([len(bag) for bag in arrays]))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owners(self) -> Indices:
        """Each instance's bag."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def bags(self) -> list[Floats]:
        return np.split(self.instances, self.starts[1:])

    def only(self, kept_bags: Mask) -> "Pack":
        return Pack(self.instances[kept_bags[self.owners]], self.sizes[kept_bags])

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def mean(self, values: Floats) -> Floats:
        return (self.sum(values).T / self.sizes).T

    def min(self, values: Floats) -> Floats:
        return np.minimum.reduceat(values, self.starts)

    def max(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts)

    def top(self, scores: Floats) -> Indices:
        """Return the row of each bag's first highest-scoring instance."""
        tops = np.flatnonzero(~(scores < self.max(scores)[self.owners]))
        return tops[np.searchsorted(tops, self.starts)]
