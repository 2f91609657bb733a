"""Concordance of risks with censored times, in O(n log n) time and memory for each weighting."""

import numpy as np
import pandas as pd

from bagflow.evaluation.weighted import Flags, Floats, Indices, dot, ratio, running_total


class Concordance:
    """Pairs of a case and a bag of the same fold that outlived it.

    Each fold's model has its own offset, so risks from two folds are never compared. At equal times an event
    precedes a censoring, and two events make no pair. A pair is concordant if the case has the higher risk,
    and equal risks count half.

    No table of pairs is built. Of two unequal ranks of risk, the higher has a 1 at the first binary digit
    where they differ. So the concordant pairs fall into one set for each digit, and a running total over
    time sums each set.
    """

    def __init__(self, time: Floats, event: Flags, risk: Floats, fold: Indices, is_case: Flags) -> None:
        order = 2 * np.unique(time, return_inverse=True)[1] + ~event
        rank = pd.Series(risk).groupby(fold).rank(method="dense").to_numpy(np.intp) - 1
        everyone, digits = np.ones(len(time), bool), int(rank.max()).bit_length()
        self._comparable = _Pairs(fold, order, is_case, everyone)
        rank += fold << digits
        self._tied = _Pairs(rank, order, is_case, everyone)
        self._concordant = []
        for digit in range(digits):
            higher = (rank >> digit) & 1 == 1
            self._concordant.append(_Pairs(rank >> digit + 1, order, is_case & higher, ~higher))

    def __call__(self, case_weights: Floats, weights: Floats) -> Floats:
        """Give the concordant share of the pairs. A pair weighs the product of its two weights."""
        concordant = self._tied.weight(case_weights, weights) / 2
        for pairs in self._concordant:
            concordant += pairs.weight(case_weights, weights)
        return ratio(concordant, self._comparable.weight(case_weights, weights)).clip(max=1)


class _Pairs:
    """Each of the `earlier` rows, with every one of the `later` rows that follows it in the same group."""

    def __init__(self, group: Indices, order: Indices, earlier: Flags, later: Flags) -> None:
        span = order.max() + 1
        place = group * span + order
        first, second = np.flatnonzero(earlier), np.flatnonzero(later)
        second = second[place[second].argsort()]
        start = place[second].searchsorted(place[first], "right")
        stop = place[second].searchsorted((group[first] + 1) * span)
        paired = start < stop
        self._first, self._start, self._stop = first[paired], start[paired], stop[paired]
        self._second = second[: self._stop.max(initial=0)]

    def weight(self, case_weights: Floats, weights: Floats) -> Floats:
        totals = running_total(weights.take(self._second, 1))
        return dot(
            case_weights.take(self._first, 1), totals.take(self._stop, 1) - totals.take(self._start, 1)
        )
