"""What the classic methods share: two classes, checked input and scaling on the training bags."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.validation import check_is_fitted

from bagflow.classic.pack import Floats, Mask, Pack
from bagflow.errors import InputError
from bagflow.mil.estimator import BagClassifier, Bags

ROUNDING_NOISE = 1e-7
"""A spread below this share of a feature's mean, or of 1 if that is less, is no spread."""


def varying(instances: Floats) -> Mask:
    return np.asarray(instances.std(axis=0) > ROUNDING_NOISE * np.abs(instances.mean(axis=0)).clip(max=1))


def inner_folds(labels: Floats, count: int, seed: int) -> list[Mask]:
    """Mark the bags that each stratified fold holds out. A small class gives fewer folds, or none."""
    count = min(count, int(labels.sum()), int((1 - labels).sum()))
    splits = (
        StratifiedKFold(count, shuffle=True, random_state=seed).split(labels, labels) if count > 1 else ()
    )
    return [np.isin(np.arange(len(labels)), held) for _, held in splits]


class BinaryClassifier(BagClassifier):
    """Subclasses provide `_fit` and `_margins`, and see only the features that vary in training."""

    standardises: ClassVar[bool] = True
    centre_: Floats | float
    scale_: Floats | float

    def _fit(self, pack: Pack, labels: Floats) -> None:
        """`labels` is 1 for a bag of `classes_[1]`, the class that a single instance can give a bag."""
        raise NotImplementedError

    def _margins(self, pack: Pack) -> Floats:
        raise NotImplementedError

    def fit(self, bags: Bags, y: ArrayLike) -> Self:
        pack, labels = Pack.of(bags), self._encode(y)
        if labels.shape != (len(pack),):
            raise InputError(f"Give one label for each of the {len(pack)} bags, not {labels.size}.")
        self.n_features_in_ = pack.instances.shape[1]
        self.features_ = np.flatnonzero(varying(pack.instances))
        if not self.features_.size:
            raise InputError("Every feature is constant, so there is nothing to learn from.")
        used = pack.instances[:, self.features_]
        self.centre_, self.scale_ = (used.mean(axis=0), used.std(axis=0)) if self.standardises else (0, 1)
        self._fit(self._scaled(pack), labels)
        return self

    def decision_function(self, bags: Bags) -> Floats:
        """Return each bag's margin, which is above 0 for a positive one."""
        check_is_fitted(self)
        pack = Pack.of(bags)
        if (width := pack.instances.shape[1]) != self.n_features_in_:
            raise InputError(f"These bags have {width} features; the model learnt {self.n_features_in_}.")
        return self._margins(self._scaled(pack))

    def predict(self, bags: Bags) -> NDArray[Any]:
        positive = self.decision_function(bags) > 0
        return self.classes_[positive.astype(np.intp)]

    def predict_proba(self, bags: Bags) -> Floats:
        """Return the logistic function of `decision_function`, which ranks bags, but is not calibrated."""
        positive = expit(self.decision_function(bags))
        return np.column_stack([1 - positive, positive])

    def _encode(self, y: ArrayLike) -> Floats:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"{type(self).__name__} needs bags of two classes, not {len(self.classes_)}.")
        return codes.astype(np.float64)

    def _scaled(self, pack: Pack) -> Pack:
        return Pack((pack.instances.take(self.features_, axis=1) - self.centre_) / self.scale_, pack.sizes)
