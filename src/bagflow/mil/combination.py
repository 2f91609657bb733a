"""Models that are a weighted sum of other models' scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from bagflow.mil.bag import AnyBags, Bag
from bagflow.mil.calibration import InnerScores, combination_weights
from bagflow.mil.catalogue import CLINICAL, MODELS
from bagflow.mil.clinical import Clinical, Covariate
from bagflow.mil.cross_fitting import CrossFitted, Floats, state_with_prefix
from bagflow.mil.estimator import Split
from bagflow.mil.explanation import Explanation
from bagflow.tasks import Task


@dataclass(kw_only=True, eq=False, repr=False)
class Combination(CrossFitted):
    """Trains its parts on the same inner folds, and weighs them by their out-of-fold scores."""

    weight_spread: ClassVar[float]
    """How readily the training patients overrule equal shares. See `combination_weights`."""

    def parts(self) -> dict[str, CrossFitted]:
        """Return the parts by name, not yet fitted."""
        raise NotImplementedError

    def part(self, name: str, **settings: Any) -> CrossFitted:
        """Make a part, with those of this model's settings that it also has."""
        part, shared = _model_class(name)(), self.get_params() | settings
        part.set_params(**{key: shared[key] for key in shared.keys() & part.get_params().keys()})
        return part

    def learn(
        self, bags: AnyBags, y: NDArray[Any], splits: Sequence[Split], checkpoints: Path | None
    ) -> InnerScores:
        parts = self.parts()
        for name, part in parts.items():
            part.task_ = self.task_
            part.inner_ = part.learn(bags, y, splits, checkpoints and checkpoints / name)
            part.calibrate(y)
        return self.combine(parts, y)

    def combine(self, parts: Mapping[str, CrossFitted], y: NDArray[Any]) -> InnerScores:
        """Adopt parts that were fitted to these outcomes, and return their combined scores."""
        self.parts_, scores = dict(parts), np.array([part.inner_.out_of_fold for part in parts.values()])
        self.weights_ = combination_weights(self.task_, scores, y, self.weight_spread)
        sway = self.weights_ * np.sqrt(scores.var(axis=1).sum(axis=1)) + 1e-12
        self.shares_: list[float] = (sway / sway.sum()).tolist()
        """How much each part moves the combined score."""
        inner = [part.inner_ for part in parts.values()]
        return replace(inner[0], scores=np.tensordot(self.weights_, [each.scores for each in inner], 1))

    def scores(self, bags: AnyBags) -> Floats:
        return np.tensordot(self.weights_, [part.scores(bags) for part in self.parts_.values()], 1)

    def explain_scores(self, bag: Bag) -> Explanation:
        """Average the parts' maps by their shares. Clusters and representatives are the first part's.

        The others count at an instance only as far as they attend to it, since nothing trains the rest.
        A model of the mean has no say: its scores of single instances are noise that cancels only in a bag.
        """
        views = [part.explain_scores(bag) for part in self.parts_.values()]
        answer, first = self.weights_ @ np.array([view.answer for view in views]), views[0]
        parts = zip(self.parts_, self.shares_, views, strict=True)
        mapped = [(share, view) for name, share, view in parts if view is first or _attends(name)]
        attention = np.array([share * view.attention for share, view in mapped])
        say = np.array([share * (view.attention * len(view.score)).clip(max=1) for share, view in mapped])
        say[0] = mapped[0][0]
        say /= say.sum(0)
        return replace(
            first,
            answer=answer,
            class_probabilities=np.einsum(
                "mn,mnc->nc", say, [view.class_probabilities for _, view in mapped]
            ),
            score=(say * [view.score for _, view in mapped]).sum(0),
            attention=attention.sum(0) / attention.sum(),
        )

    def state(self) -> dict[str, Tensor]:
        parts = self.parts_.items()
        return {f"{name}/{key}": value for name, part in parts for key, value in part.state().items()}

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "weights": dict(zip(self.parts_, self.shares_, strict=True)),
            "coefficients": self.weights_.tolist(),
            "parts": {name: part.describe() for name, part in self.parts_.items()},
        }

    def restore(self, state: dict[str, Tensor], described: dict[str, Any], task: Task) -> Self:
        self.weights_, self.shares_ = np.array(described["coefficients"]), list(described["weights"].values())
        self.parts_ = {
            name: _model_class(name)(**part["settings"], device=self.device).restore(
                state_with_prefix(name, state), part, task
            )
            for name, part in described["parts"].items()
        }
        return super().restore(state, described, task)


@dataclass(kw_only=True, eq=False, repr=False)
class Joint(Combination):
    """Late fusion: an image model's score and the clinical model's, weighed on out-of-fold scores."""

    model: str = "ensemble"
    """The image model's name."""
    settings: dict[str, Any] | None = None
    """The image model's settings."""
    weight_spread: ClassVar[float] = 1.0

    def parts(self) -> dict[str, CrossFitted]:
        return {self.model: self.part(self.model, **self.settings or {}), CLINICAL: self.part(CLINICAL)}


def _attends(name: str) -> bool:
    return MODELS.info(name).learns_attention


def _model_class(name: str) -> type[CrossFitted]:
    return Clinical if name == CLINICAL else MODELS[name]


def covariates_of(model: CrossFitted) -> list[Covariate]:
    """Return how a fitted model, or its clinical part, reads each covariate."""
    if isinstance(model, Combination):
        return [covariate for part in model.parts_.values() for covariate in covariates_of(part)]
    return model.covariates_ if isinstance(model, Clinical) else []
