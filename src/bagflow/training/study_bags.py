"""The bags and outcomes of a study, opened once for all of its fits."""

from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from bagflow.features.store import Store
from bagflow.inference.bags import StoredFeatures, bag_of, cache_in_memory
from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.estimator import Indices
from bagflow.study.study import Study
from bagflow.utils.files import digest

CACHE_GB = 1.0
"""Bags beyond this stream through the system's page cache, which a scheduler can take back."""


class StudyBags:
    """Each attribute has one item for each bag that has an outcome, in order of id."""

    def __init__(self, study: Study, frozen_clusters: Path | None) -> None:
        self.task, self.samples = study.cohort.task, list(study.bags.values())
        self.patients = np.array([study.patient_of[bag] for bag in study.bags])
        self.outcomes = np.array([self.task.outcome(samples[0]) for samples in self.samples])
        self.features = [StoredFeatures([Store(path) for path in study.stores(bag)]) for bag in study.bags]
        clusters: list[Any] = (
            list(np.load(frozen_clusters).values()) if frozen_clusters else [None] * len(self.samples)
        )
        self.clusters_digest = frozen_clusters and sha256(np.concatenate(clusters).tobytes()).hexdigest()
        self.bags = [
            bag_of(features, samples, study.cohort.covariates, numbers)
            for features, samples, numbers in zip(self.features, self.samples, clusters, strict=True)
        ]

    def load(self) -> None:
        """Read bags into memory up to CACHE_GB, where forked workers share them."""
        cache_in_memory(self.features, CACHE_GB)

    def digest(self, rows: Indices, model: ModelInfo) -> str:
        """Hash all that this model reads of these bags."""
        return digest(
            self.patients[rows].tolist(),
            self.outcomes[rows].tolist(),
            [[(sample.sample_id, sample.bag_id) for sample in self.samples[row]] for row in rows],
            model.reads_images and [[store.path.name for store in self.features[row].stores] for row in rows],
            model.reads_covariates and [list(self.bags[row].clinical.items()) for row in rows],
        )
