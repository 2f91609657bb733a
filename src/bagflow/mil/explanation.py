"""What a model says of one bag and its instances, and how several such views are merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Explanation:
    """One bag's answer, and a value for each of its N instances, in their order."""

    answer: NDArray[np.float64]
    """Each class's probability, or the one predicted value or risk."""
    class_probabilities: NDArray[np.float32]
    """(N, classes)"""
    score: NDArray[np.float32]
    """What a heatmap shows, from 0 to 1. The task's `instance_title` says what it means."""
    attention: NDArray[np.float32]
    representative: NDArray[np.bool_]
    cluster: NDArray[np.int16]

    @classmethod
    def without_instances(cls, answer: NDArray[np.float64]) -> Self:
        none = np.zeros(0, np.float32)
        return cls(
            answer, np.zeros((0, len(answer)), np.float32), none, none, none > 0, none.astype(np.int16)
        )

    @property
    def probability(self) -> NDArray[np.float32]:
        """The score, where it is about classes."""
        return self.score


def _averaged(views: Sequence[Explanation], like: Explanation) -> Explanation:
    """Average the numbers. Clusters and representatives have no average, and are those of `like`."""
    names = ("answer", "class_probabilities", "score", "attention")
    means = {name: np.mean([getattr(view, name) for view in views], axis=0) for name in names}
    return replace(like, **means)


def of_members(members: Sequence[Explanation]) -> Explanation:
    """Average one model's members, and show the selection of the one that agrees best with the others."""
    votes = np.mean([member.representative for member in members], axis=0)
    mean = _averaged(members, like=min(members, key=lambda member: abs(member.representative - votes).sum()))
    attention = mean.attention * mean.representative
    return replace(mean, attention=attention / attention.sum())


def of_folds(folds: Sequence[Explanation]) -> Explanation:
    """Average a study's folds. They vote on the representatives, and the most typical gives the clusters."""
    answer = np.mean([fold.answer for fold in folds], axis=0)
    mean = _averaged(folds, like=min(folds, key=lambda fold: abs(fold.answer - answer).sum()))
    votes = np.mean([fold.representative for fold in folds], axis=0)
    return replace(mean, representative=votes >= min(0.5, votes.max(initial=0)))
