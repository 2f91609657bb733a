"""How large a job's input is, for the memory and time that it asks of a scheduler.

Nothing has been tiled when jobs are planned, so instances are estimated, generously, from the files' sizes.
"""

from collections import Counter
from collections.abc import Iterable
from math import ceil

from bagflow.cohort.folds import fold_count
from bagflow.features.cache import CacheEntry
from bagflow.study.manifest import Manifest

BYTES_PER_TILE, BYTES_PER_FEATURE_ROW = 15_000, 1_000
MILLIONS_WORTH_A_JOB = 0.5
"""Instances, times models, times folds. Less trains in about the time that a job takes to start."""


class Sizes:
    """In millions of instances."""

    def __init__(self, manifest: Manifest) -> None:
        study, evaluation = manifest.study, manifest.config.evaluation
        self._bytes_each = (
            BYTES_PER_TILE if study.preprocessing.modality.has_pixels else BYTES_PER_FEATURE_ROW
        )
        bags: Counter[str] = Counter()
        for bag, samples in study.every_bag.items():
            bags[bag] = sum(study.entries[sample.sample_id].n_bytes for sample in samples)
        self.cohort = bags.total() / self._bytes_each / 1e6
        self.largest_bag = max(bags.values(), default=0) / self._bytes_each / 1e6
        self.folds = evaluation.repeats * fold_count(study.cohort, evaluation)

    def scans(self, entries: Iterable[CacheEntry]) -> list[float]:
        return [entry.n_bytes / self._bytes_each / 1e6 for entry in entries]

    def training_jobs(self, models: int) -> int:
        """Count the cluster jobs that should share the folds."""
        return max(1, min(self.folds, ceil(self.cohort * models * self.folds / MILLIONS_WORTH_A_JOB)))
