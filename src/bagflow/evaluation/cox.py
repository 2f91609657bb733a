"""Stratified Cox regression with Efron's ties, for the hazard ratios of held-out scores."""

import numpy as np

from bagflow.evaluation.newton import maximise
from bagflow.evaluation.weighted import Flags, Floats, Indices

MIN_INFORMATION = 1e-8
"""For each event, of a standardised term once the terms before it are accounted for."""


def cox(time: Floats, event: Flags, design: Floats, strata: Indices) -> tuple[Floats, Floats]:
    """Fit the log hazard ratio of each column of `design`, and give its standard error.

    Both are NaN for a term that has no finite estimate, or that the strata and earlier terms determine.
    """
    coefficients, errors = np.full((2, design.shape[1]), np.nan)
    if not event.any():
        return coefficients, errors
    scale = np.where(np.ptp(design, axis=0) > 0, design.std(0), np.inf)
    standardised = (design - design.mean(0)) / scale
    groups = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata[event])]
    risk_sets = [_RiskSets(time[rows], event[rows], standardised[rows]) for rows in groups]
    kept = np.arange(design.shape[1])

    def likelihood(fitted: Floats) -> tuple[float, Floats, Floats]:
        parts = [stratum.likelihood(fitted, kept) for stratum in risk_sets]
        value, gradient, information = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return value, gradient, information

    kept = _independent(likelihood(np.zeros(len(kept)))[2] / event.sum())
    if len(kept):
        coefficients[kept], errors[kept] = maximise(likelihood, len(kept))
    return coefficients / scale, errors / scale


class _RiskSets:
    """The patients of one stratum, in order of time."""

    def __init__(self, time: Floats, event: Flags, design: Floats) -> None:
        order = np.lexsort((~event, time))
        time, self._event, self._design = time[order], event[order], design[order]
        times = time[self._event]
        self._first_at_risk = time.searchsorted(times)
        self._tied = times.searchsorted(times, "left"), times.searchsorted(times, "right")
        self._events_through = times.searchsorted(time, "right")
        # Of d tied events, the k-th sees the risk set without k / d of each of them.
        self._share_gone = (np.arange(len(times)) - self._tied[0]) / (self._tied[1] - self._tied[0])

    def likelihood(self, coefficients: Floats, terms: Indices) -> tuple[float, Floats, Floats]:
        design, event = self._design[:, terms], self._event
        score = design @ coefficients
        score -= score.max()
        hazard = np.exp(score)
        moments = hazard[:, None] * np.c_[np.ones(len(design)), design]
        at_risk = moments[::-1].cumsum(0)[::-1][self._first_at_risk]
        at_risk -= self._share_gone[:, None] * self._sum_over_ties(moments[event])
        total, means = at_risk[:, 0], at_risk[:, 1:] / at_risk[:, :1]
        exposure = np.r_[0, (1 / total).cumsum()][self._events_through]
        exposure[event] -= self._sum_over_ties(self._share_gone / total)
        expected = hazard * exposure
        value = score[event].sum() - np.log(total).sum()
        return value, design.T @ (event - expected), design.T * expected @ design - means.T @ means

    def _sum_over_ties(self, values: Floats) -> Floats:
        """Give each event the sum over all the events at its time."""
        starts, tie = np.unique(self._tied[0], return_inverse=True)
        return np.asarray(np.add.reduceat(values, starts)[tie])


def _independent(information: Floats) -> Indices:
    """Find the terms that carry information beyond those before them, by Gaussian elimination."""
    kept = []
    for term in range(len(information)):
        if (pivot := information[term, term]) > MIN_INFORMATION:
            kept.append(term)
            information = information - np.outer(information[term], information[term]) / pivot
    return np.array(kept, np.intp)
