"""Sums and ranks under many weightings of the same rows at once.

A bootstrap draw is a weighting. `weights` is (draws, rows), and a statistic is (draws,), NaN where it is
undefined. Rows are sorted once, so a draw costs only a few passes over its weights.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def mean(weights: Floats, values: Floats) -> Floats:
    return ratio(weights @ values, weights @ np.ones(len(values)))


def dot(first: Floats, second: Floats) -> Floats:
    """Multiply two (draws, rows) arrays, and sum over the rows."""
    return np.asarray(np.einsum("ij,ij->i", first, second))


def running_total(weights: Floats) -> Floats:
    """Sum cumulatively, so that column k holds the weight of the first k rows."""
    totals = np.empty((len(weights), weights.shape[1] + 1))
    totals[:, 0] = 0
    np.cumsum(weights, axis=1, out=totals[:, 1:])
    return totals


class Ranking:
    """Positive and negative rows, each from the highest score down."""

    def __init__(self, is_positive: Flags, scores: Floats) -> None:
        order = np.argsort(-scores)
        self._positives, self._negatives = order[is_positive[order]], order[~is_positive[order]]
        positives, negatives = -scores[self._positives], -scores[self._negatives]
        # For each positive, the number of rows with a higher score, or with one at least as high.
        self._negatives_above = negatives.searchsorted(positives, "left")
        self._negatives_from = negatives.searchsorted(positives, "right")
        self._positives_from = positives.searchsorted(positives, "right")

    def auroc(self, weights: Floats) -> Floats:
        """Give the chance that a positive outscores a negative. A tie counts half."""
        positives, fp = weights.take(self._positives, 1), running_total(weights.take(self._negatives, 1))
        lost = dot(positives, fp.take(self._negatives_above, 1) + fp.take(self._negatives_from, 1)) / 2
        return (1 - ratio(lost, positives.sum(1) * fp[:, -1])).clip(min=0)

    def auprc(self, weights: Floats) -> Floats:
        """Give the average precision. It takes steps, since a straight line between two points flatters."""
        positives, fp = weights.take(self._positives, 1), running_total(weights.take(self._negatives, 1))
        tp = running_total(positives).take(self._positives_from, 1)
        precision = tp / (tp + fp.take(self._negatives_from, 1) + np.finfo(float).tiny)
        return np.where(fp[:, -1] > 0, ratio(dot(positives, precision), positives.sum(1)), np.nan)


class RankCorrelation:
    """Spearman's correlation. Tied rows share their mean rank, and a row of weight 2 counts as two rows."""

    def __init__(self, first: Floats, second: Floats) -> None:
        self._places = []
        for values in (first, second):
            order = values.argsort()
            below, through = (values[order].searchsorted(values, side) for side in ("left", "right"))
            self._places.append((order, below, through))

    def __call__(self, weights: Floats) -> Floats:
        centred = []
        for order, below, through in self._places:
            totals = running_total(weights.take(order, 1))
            centred.append(totals.take(below, 1) + totals.take(through, 1) - totals[:, -1:])
        first, second = centred
        weighted = weights * first
        return ratio(dot(weighted, second), np.sqrt(dot(weighted, first) * dot(weights * second, second)))
