"""How far a sample's features lie from those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.special import stdtrit

from bagflow.inference.model_card import FAR_FACTOR, Sphere

Features = NDArray[np.floating[Any]]
INSTANCES_MEASURED = 64
"""Of each sample, evenly spaced."""
SHRINKAGE = 0.01
"""Added to each standardised feature's variance, so that no direction is infinitely surprising."""
FOLDS = 5
INLIERS = 0.975


def subsample(features: Features) -> NDArray[np.float32]:
    rows = np.linspace(0, len(features) - 1, min(len(features), INSTANCES_MEASURED)).astype(int)
    return np.asarray(features[rows], np.float32)


@dataclass(frozen=True)
class Ellipsoid:
    """The Mahalanobis distance of a sample's median instance, which a small lesion does not move."""

    centre: NDArray[np.float32]
    whitening: NDArray[np.float32]
    """(features, features), scaled so that all but a few new training patients lie within FAR_FACTOR."""

    @classmethod
    def of(cls, patients: Sequence[Sequence[Features]]) -> Self:
        """Fit each patient's thinned samples. The limit comes from patients who were left out of the fit."""
        folds = [patients[start::FOLDS] for start in range(min(FOLDS, len(patients)))]
        origin = np.mean([samples[0].mean(0) for samples in patients], axis=0)
        moments = [_moments(np.concatenate([s for p in fold for s in p]) - origin) for fold in folds]
        total, distances = sum(moments[1:], moments[0]), []
        for fold, left_out in zip(folds, moments, strict=True):
            others = cls._from_moments(total - left_out, origin)
            distances += [max(map(others.distance, samples)) for samples in fold]
        whole = cls._from_moments(total, origin)
        return cls(whole.centre, whole.whitening * np.float32(FAR_FACTOR / _limit(np.array(distances))))

    def distance(self, features: Features) -> float:
        return float(np.median(np.linalg.norm((subsample(features) - self.centre) @ self.whitening, axis=1)))

    @classmethod
    def _from_moments(cls, moments: NDArray[np.float64], origin: Features) -> Self:
        mean = moments[0, 1:] / moments[0, 0]
        covariance = moments[1:, 1:] / moments[0, 0] - np.outer(mean, mean)
        variances = covariance.diagonal().clip(min=0)
        # A feature that hardly varies in training must not swamp the others.
        ridge = SHRINKAGE * variances.clip(min=SHRINKAGE * variances.mean() + 1e-12)
        factor = linalg.cholesky(covariance + np.diag(ridge))
        whitening = linalg.solve_triangular(factor, np.eye(len(factor)))
        return cls((origin + mean).astype(np.float32), np.ascontiguousarray(whitening, np.float32))


def _moments(instances: Features) -> NDArray[np.float64]:
    """Return the count, sums and products of the instances, as one matrix that can be added to another."""
    rows = np.column_stack([np.ones(len(instances)), instances])
    return rows.T @ rows


def _limit(distances: NDArray[np.float64]) -> float:
    """Return the INLIERS quantile or, if higher, a log-normal prediction bound, which few patients widen."""
    logs, count = np.log(distances + 1e-6), len(distances)
    margin = stdtrit(count - 1, INLIERS) * logs.std(ddof=1) * np.sqrt(1 + 1 / count)
    return float(np.exp(max(np.quantile(logs, INLIERS), logs.mean() + margin)))


def sphere_distance(sphere: Sphere, features: Features) -> float:
    """Measure as model folders of format 1 do: from the centre to the bag's mean, less what chance adds."""
    offset = (features.mean(0, dtype=np.float64) - sphere.centre) / sphere.spread
    return float(np.sqrt(max(offset @ offset - 1 / len(features), 0)) / sphere.farthest)
