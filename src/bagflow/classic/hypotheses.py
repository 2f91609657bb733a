"""Instance hypotheses for the open framework. Any object with the three methods of `Hypothesis` will do."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans

from bagflow.classic.pack import Floats


class Hypothesis(Protocol):
    """A differentiable score in [0, 1] for standardised instances `x`, with a flat vector of parameters."""

    def start(self, x: Floats, labels: Floats, rng: np.random.Generator) -> Floats:
        """Return the starting parameters. Each instance carries its bag's label."""

    def score(self, theta: Floats, x: Floats) -> Floats: ...

    def gradient(self, theta: Floats, x: Floats, weights: Floats) -> Floats:
        """Return the gradient of `weights @ score(theta, x)` with respect to `theta`."""


@dataclass
class Exponential(BaseEstimator):
    """exp(-mean((scales * (x - target))²)). With a sum for the mean, the score would underflow."""

    clusters: int = 10

    def start(self, x: Floats, labels: Floats, rng: np.random.Generator) -> Floats:
        """Start the target amid the positive instances of the cluster where they most outnumber the rest."""
        k_means = KMeans(min(self.clusters, len(x)), n_init=1, random_state=rng.integers(2**31))
        clusters = k_means.fit_predict(x)
        positives, negatives = np.bincount(clusters, labels), np.bincount(clusters, 1 - labels)
        members = clusters == np.argmax((positives > 0) * (positives + 1) / (negatives + 1))
        target = np.average(x[members], axis=0, weights=labels[members])
        return np.concatenate([target, np.sqrt(rng.random(x.shape[1]))])

    def score(self, theta: Floats, x: Floats) -> Floats:
        target, scales = theta.reshape(2, -1)
        return np.asarray(np.exp(np.square(x - target) @ (-(scales**2) / len(scales))))

    def gradient(self, theta: Floats, x: Floats, weights: Floats) -> Floats:
        target, scales = theta.reshape(2, -1)
        offsets, pull = x - target, 2 * weights * self.score(theta, x) / len(scales)
        return np.concatenate([scales**2 * (pull @ offsets), -scales * (pull @ offsets**2)])


@dataclass
class ThreeLayerNetwork(BaseEstimator):
    """Inputs, one layer of sigmoid units and a sigmoid output."""

    hidden: int = 20

    def start(self, x: Floats, labels: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.uniform(-0.1, 0.1, (x.shape[1] + 2) * self.hidden + 1))

    def score(self, theta: Floats, x: Floats) -> Floats:
        return self._forward(theta, x)[1]

    def gradient(self, theta: Floats, x: Floats, weights: Floats) -> Floats:
        units, scores = self._forward(theta, x)
        at_output = weights * scores * (1 - scores)
        at_units = np.outer(at_output, theta[-self.hidden - 1 : -1]) * units * (1 - units)
        layers = np.vstack([x.T @ at_units, at_units.sum(axis=0), at_output @ units])
        gradient: Floats = np.append(layers, at_output.sum())
        return gradient

    def _forward(self, theta: Floats, x: Floats) -> tuple[Floats, Floats]:
        layers = theta[:-1].reshape(-1, self.hidden)
        inward, biases, outward = layers[:-2], layers[-2], layers[-1]
        units = (1 + np.tanh((x @ inward + biases) / 2)) / 2  # the sigmoid, but vectorised
        return units, expit(units @ outward + theta[-1])
