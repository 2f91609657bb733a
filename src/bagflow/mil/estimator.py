"""The interface of every method, deep or classic: a scikit-learn classifier over a list of bags."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone

Bags = Sequence[NDArray[np.floating[Any]]]
"""Each is (instances, features)."""
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Split:
    """The bags that one model may learn from. Those in `val` may only choose among its settings."""

    train: Indices
    val: Indices = field(default_factory=lambda: np.empty(0, np.intp))


def classes_of(y: ArrayLike) -> NDArray[Any]:
    """Return the sorted classes. Raise ValueError if `y` looks like measurements, or has one class."""
    labels = np.asarray(y)
    classes = np.unique(labels)
    is_fractional = labels.dtype.kind == "f" and (classes != classes.round()).any()
    if labels.ndim != 1 or is_fractional or len(classes) > max(2, len(labels) / 2):
        raise ValueError(
            f"y has {len(classes)} different values for {len(labels)} bags, which do not look like classes. "
            'For numbers give task="regression", and for pairs of time and event task="survival".'
        )
    if len(classes) < 2:
        raise ValueError("training needs bags of at least two classes")
    return classes


class BagClassifier(ClassifierMixin, BaseEstimator):
    """Subclasses take their settings in the constructor, and provide `fit` and `predict_proba`."""

    classes_: NDArray[Any]

    def fit(self, bags: Bags, y: ArrayLike) -> Self:
        raise NotImplementedError

    def predict_proba(self, bags: Bags) -> NDArray[np.float64]:
        """Return (bags, classes), in the order of `classes_`."""
        raise NotImplementedError

    def predict(self, bags: Bags) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(bags).argmax(axis=1)])

    def fit_splits(self, bags: Bags, y: ArrayLike, splits: Sequence[Split]) -> list[Self]:
        """Fit a copy to each split. Methods that can share work between splits override this."""
        known = (np.concatenate([split.train, split.val]) for split in splits)
        return [clone(self).fit([bags[i] for i in rows], np.asarray(y)[rows]) for rows in known]
