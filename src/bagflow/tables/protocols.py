"""One stratified cross-validation, scored in two ways.

`held_out`: the test fold decides nothing. `test_selected`: the test fold picks its own threshold and epoch,
much as in DSMIL's published code. That is optimistic, and serves only to compare with papers.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone
from sklearn.metrics import roc_curve
from sklearn.model_selection import StratifiedKFold

from bagflow.mil.estimator import BagClassifier, Split
from bagflow.tables.table import BagTable

if TYPE_CHECKING:
    from bagflow.mil.trainer import Epoch

BY_SIZE = (np.s_[:-3], np.s_[-3:-1], np.s_[-1:])


@dataclass(frozen=True)
class Run:
    labels: Literal["real", "shuffled"]
    repeat: int
    folds: int
    seed: int

    @property
    def random_state(self) -> int:
        """The seed of the shuffle, the folds and the method. All methods meet the same folds."""
        entropy = [self.seed, self.labels == "shuffled", self.repeat]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def cross_validate(method: BagClassifier, table: BagTable, run: Run) -> dict[str, float]:
    """Return the share of all bags that were classified correctly, by protocol."""
    seed, settings = run.random_state, method.get_params()
    labels = (
        np.random.default_rng(seed).permutation(table.labels) if run.labels == "shuffled" else table.labels
    )
    folds = list(StratifiedKFold(run.folds, shuffle=True, random_state=seed).split(labels, labels))
    splits = [Split(train) for train, _ in folds]
    tests = [np.array(sorted(test, key=lambda row: len(table.bags[row]))) for _, test in folds]
    method = clone(method).set_params(**dict.fromkeys(settings.keys() & {"seed", "random_state"}, seed))
    held_out, selected = np.zeros((2, run.folds), int)

    def peek(fold: int, probabilities: NDArray[np.float64]) -> None:
        correct = correct_at_best_threshold(labels[tests[fold]], probabilities[:, 1])
        selected[fold] = max(selected[fold], correct)

    def after_epoch(epoch: "Epoch") -> None:
        # A batch is padded to its largest bag, so each fold's largest go in batches of their own.
        parts = ([tests[fold][part] for fold in epoch.splits] for part in BY_SIZE)
        predictions = [epoch.scores(rows) for rows in parts if any(map(len, rows))]
        for fold, *scores in zip(epoch.splits, *predictions, strict=True):
            peek(fold, softmax(np.concatenate(scores), axis=1))

    hook = {"after_epoch": after_epoch} if "epochs" in settings else {}
    for fold, model in enumerate(method.fit_splits(table.bags, labels, splits, **hook)):
        probabilities = model.predict_proba([table.bags[row] for row in tests[fold]])
        held_out[fold] = np.sum(probabilities.argmax(axis=1) == labels[tests[fold]])
        peek(fold, probabilities)
    return {"held_out": held_out.sum() / len(labels), "test_selected": selected.sum() / len(labels)}


def correct_at_best_threshold(labels: NDArray[np.int64], scores: NDArray[np.float64]) -> int:
    """Count the bags that are right at the threshold that makes the most right, which may lie above all."""
    false_rate, true_rate, _ = roc_curve(labels, scores)
    positives = labels.sum()
    return round(float(np.max(true_rate * positives + (1 - false_rate) * (len(labels) - positives))))
