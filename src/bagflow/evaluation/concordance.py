"""Concordance of risks with censored times, in O(n log n) time and memory for each weighting."""

import numpy as np

from bagflow.evaluation.weighted import Flags, Floats, Indices, dot, ratio, running_total

BLOCK = 128
"""Up to this many bags, multiplying by a table of their pairs is quicker than running totals."""


class Concordance:
    """Pairs of a case and a bag of the same fold that outlived it.

    Each fold's model has its own offset, so risks from two folds are never compared. At equal times an event
    precedes a censoring, and two events make no pair. A pair is concordant if the case has the higher risk,
    and equal risks count half.

    A fold's bags are ranked by risk and cut into blocks. Only the pairs within a block are tabulated. Of two
    blocks, the higher has a 1 at the first binary digit where their numbers differ. So the concordant pairs
    between blocks fall into one set for each digit, and a running total over time sums each set.
    """

    def __init__(self, time: Floats, event: Flags, risk: Floats, fold: Indices, is_case: Flags) -> None:
        order = 2 * np.unique(time, return_inverse=True)[1] + ~event
        everyone = np.ones(len(time), bool)
        self._comparable = _Pairs(fold, order, is_case, everyone)
        self._tied = _Pairs(
            fold * len(risk) + np.unique(risk, return_inverse=True)[1], order, is_case, everyone
        )

        # Of equal risks the earlier ranks lower, so that no tied pair counts as concordant too.
        ranked, block = np.lexsort((order, risk, fold)), np.empty(len(time), np.intp)
        block[ranked] = (np.arange(len(time)) - fold[ranked].searchsorted(fold[ranked])) // BLOCK
        digits = int(block.max()).bit_length()
        block += fold << digits
        self._within = []
        for bags in np.split(ranked, np.flatnonzero(np.diff(block[ranked])) + 1):
            cases = np.flatnonzero(is_case[bags])
            concordant = (np.arange(len(bags))[:, None] < cases) & (order[bags, None] > order[bags[cases]])
            self._within.append((bags, bags[cases], concordant))
        self._between = []
        for digit in range(digits):
            higher = (block >> digit) & 1 == 1
            self._between.append(_Pairs(block >> digit + 1, order, is_case & higher, ~higher))

    def __call__(self, case_weights: Floats, weights: Floats) -> Floats:
        """Give the concordant share of the pairs. A pair weighs the product of its two weights."""
        total = self._tied.weight(case_weights, weights) / 2
        for bags, cases, concordant in self._within:
            total += dot(case_weights.take(cases, 1), weights.take(bags, 1) @ concordant.astype(float))
        for pairs in self._between:
            total += pairs.weight(case_weights, weights)
        return ratio(total, self._comparable.weight(case_weights, weights)).clip(max=1)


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
