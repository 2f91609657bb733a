"""How large a job's input is, for the memory and time that it asks of a scheduler.

Nothing has been tiled when jobs are planned, so instances are estimated, generously, from the files' sizes.
"""

from collections.abc import Iterable
from math import ceil
from typing import Self

from bagflow.features.cache import CacheEntry
from bagflow.readers.base import Modality
from bagflow.utils.settings import Settings

BYTES_PER_TILE, BYTES_PER_FEATURE_ROW = 15_000, 1_000
MILLIONS_WORTH_A_JOB = 0.5
"""Instances, times models, times folds. Less trains in about the time that a job takes to start."""


class Sizes(Settings):
    total: float
    """In millions of instances."""
    largest: float
    """The largest bag, in millions of instances."""
    folds: int
    """Over all repeats."""
    has_pixels: bool
    default_clusters: int

    @classmethod
    def of(cls, bags: Iterable[Iterable[CacheEntry]], modality: Modality, folds: int = 1) -> Self:
        bytes_each = BYTES_PER_TILE if modality.has_pixels else BYTES_PER_FEATURE_ROW
        sizes = [sum(entry.n_bytes for entry in bag) / bytes_each / 1e6 for bag in bags]
        return cls(
            total=sum(sizes),
            largest=max(sizes, default=0),
            folds=folds,
            has_pixels=modality.has_pixels,
            default_clusters=modality.default_clusters,
        )

    def training_jobs(self, models: int) -> int:
        """Count the cluster jobs that should share the folds."""
        return max(1, min(self.folds, ceil(self.total * models * self.folds / MILLIONS_WORTH_A_JOB)))
