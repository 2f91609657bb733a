"""Whether the probabilities of one class mean what they say."""

from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from bagflow.evaluation.newton import maximise
from bagflow.evaluation.weighted import Flags, Floats, Indices, ratio

BINS = 5
MIN_PROBABILITY = 1e-7
"""Single precision cannot tell a probability nearer to 1 from 1 itself, whose log odds are infinite."""


def calibration_bin(probabilities: Floats) -> Indices:
    return np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], probabilities)


class Calibration:
    """The outcome set against its predicted probability.

    The slope and intercept are fitted once, to the first `bags` rows. Other weights, and the prior's rows,
    take one Newton step from that fit, which spares the bootstrap thousands of regressions.
    """

    def __init__(self, truth: Flags, probabilities: Floats, bags: int) -> None:
        self._truth, self._probabilities, self._bags = truth, probabilities, bags
        self._log_odds: Floats = logit(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))

    def error(self, weights: Floats) -> Floats:
        """Give the gap between probability and frequency within each bin, averaged over the bags."""
        gaps = (
            np.eye(BINS)[calibration_bin(self._probabilities)] * (self._probabilities - self._truth)[:, None]
        )
        return ratio(abs(weights @ gaps).sum(1), weights.sum(1))

    def observed_expected(self, weights: Floats) -> Floats:
        return ratio(weights @ self._truth.astype(float), weights @ self._probabilities)

    def intercept(self, weights: Floats) -> Floats:
        """Give the shift in log odds that makes the probabilities right on average, at a slope of 1."""
        fitted, terms = self._intercept_fit
        gradient, information = (weights @ terms).T
        return fitted + ratio(gradient, information)

    def slope(self, weights: Floats) -> Floats:
        """Give the coefficient of the log odds. Below 1, the probabilities are too confident."""
        fitted, terms = self._slope_fit
        # The prior's certain errors, at extreme log odds, would swamp a slope.
        g0, g1, h00, h01, h11 = (weights[:, : self._bags] @ terms).T
        return fitted + ratio(h00 * g1 - h01 * g0, h00 * h11 - h01**2)

    @cached_property
    def _intercept_fit(self) -> tuple[float, Floats]:
        if not 0 < self._truth[: self._bags].sum() < self._bags:
            return np.nan, np.zeros((len(self._truth), 2))
        (intercept,), residual, variance = self._regress(np.ones((len(self._truth), 1)), self._log_odds)
        return intercept, np.c_[residual, variance]

    @cached_property
    def _slope_fit(self) -> tuple[float, Floats]:
        x, truth = self._log_odds[: self._bags], self._truth[: self._bags]
        positive, negative = x[truth], x[~truth]
        # Where a threshold parts the classes, a steeper slope always fits better.
        if not (
            len(positive)
            and len(negative)
            and positive.min() < negative.max()
            and negative.min() < positive.max()
        ):
            return np.nan, np.zeros((len(x), 5))
        scale, x = x.std(), x - x.mean()
        (_, slope), residual, variance = self._regress(np.c_[np.ones(len(x)), x / scale], np.zeros(len(x)))
        return slope / scale, np.c_[residual, residual * x, variance, variance * x, variance * x**2]

    def _regress(self, design: Floats, offset: Floats) -> tuple[Floats, Floats, Floats]:
        """Fit a logistic regression. Return its coefficients, and each row's residual and variance."""
        x, truth = design[: self._bags], self._truth[: self._bags]

        def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
            log_odds = x @ coefficients + offset[: self._bags]
            p = expit(log_odds)
            value = log_odds[truth].sum() - np.logaddexp(0, log_odds).sum()
            return value, x.T @ (truth - p), x.T * (p * (1 - p)) @ x

        coefficients, _ = maximise(likelihood, design.shape[1])
        p = expit(design @ coefficients + offset)
        return coefficients, self._truth[: len(p)] - p, p * (1 - p)
