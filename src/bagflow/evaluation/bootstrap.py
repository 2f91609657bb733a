"""One model's held-out predictions, measured as they are and with their patients weighted at random."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bagflow.evaluation.metrics import Flags, Floats, Metric, Scored
from bagflow.tasks.classification import Classification

DRAWS = 2000
WEIGHTS_AT_ONCE = 200_000
CONFIDENCE = 0.95


def classes_measured(classes: Classification) -> tuple[str, ...]:
    """The positive one of two classes. Otherwise all, whose metrics are averaged."""
    return (classes.positive,) if classes.positive and len(classes.names) == 2 else classes.names


class HeldOut:
    """Patients are in order of id, so that one seed weights them alike for every model and repeat."""

    def __init__(
        self, predictions: pd.DataFrame, classes: Classification, patient_of: Mapping[str, str]
    ) -> None:
        patients, names = pd.factorize(np.array([patient_of[b] for b in predictions["bag_id"]]), sort=True)
        self.patients, self._classes = len(names), len(classes.names)
        measured = classes_measured(classes)
        positive = classes.names.index(measured[0]) if len(measured) == 1 else None
        truth, called = (pd.Index(classes.names).get_indexer(predictions[c]) for c in ("label", "predicted"))
        probabilities = predictions[[f"p_{name}" for name in classes.names]].to_numpy(float)
        counts, self._groups = np.bincount(truth), np.zeros(self.patients, int)
        for label in np.argsort(-counts, kind="stable"):  # a patient with several counts under the rarest
            self._groups[patients[truth == label]] = label
        self._repeats = [
            (patients[r], Scored(truth[r], called[r], probabilities[r], np.ones((1, len(r))), positive))
            for r in predictions.groupby("repeat").indices.values()
        ]

    def values(self, metrics: Sequence[Metric]) -> Floats:
        """(metrics,): pooled over the folds of a repeat, then averaged over repeats."""
        return _averaged([scored for _, scored in self._repeats], metrics)[:, 0]

    def by_class(self) -> list[Flags]:
        """Which patients each class has."""
        return [self._groups == label for label in np.unique(self._groups)]

    def draws(self, metrics: Sequence[Metric], seed: int, prior: bool, only: Flags | None = None) -> Floats:
        """(metrics, DRAWS) from the Bayesian bootstrap, in which no class can drop out of a draw.

        With `only`, all other patients keep their weight.
        """
        rng, found = np.random.default_rng(seed), []
        at_once = max(1, WEIGHTS_AT_ONCE // len(self._repeats[0][0]))
        for start in range(0, DRAWS, at_once):
            count = min(at_once, DRAWS - start)
            weights = rng.standard_exponential((count, self.patients))
            if only is not None:
                weights[:, ~only] = 1
            repeats = [replace(scored, weights=weights[:, own]) for own, scored in self._repeats]
            if prior:
                imaginary = rng.standard_gamma(self._classes**-2, (count, 2 * self._classes**2))
                repeats = [_with_prior(r, imaginary * len(r.truth) / self.patients) for r in repeats]
            found.append(_averaged(repeats, metrics))
        return np.hstack(found)


def _averaged(repeats: list[Scored], metrics: Sequence[Metric]) -> Floats:
    return np.asarray(np.mean([[metric(repeat) for metric in metrics] for repeat in repeats], axis=0))


def _with_prior(scored: Scored, weights: Floats) -> Scored:
    """Add two imaginary patients, each spread evenly over every pair of a true class and a call.

    One is called with certainty and one by a hair. Resampling alone cannot show a kind of error that did
    not happen to occur, so its intervals are too short near a perfect score. For the sensitivity and
    specificity of two classes, this gives Jeffreys' interval.
    """
    classes = scored.probabilities.shape[1]
    truth, called = np.tile(np.indices((classes, classes)).reshape(2, -1), 2)
    probabilities = np.eye(classes)[called]
    probabilities[classes**2 :] = 1 / classes
    return Scored(
        np.r_[scored.truth, truth],
        np.r_[scored.predicted, called],
        np.r_[scored.probabilities, probabilities],
        np.c_[scored.weights, weights * np.isin(truth, scored.truth)],
        scored.positive,
    )
