"""Newton's method, for the logistic and Cox regressions that judge a model's scores."""

from collections.abc import Callable

import numpy as np

from bagflow.evaluation.weighted import Floats

MAX_STEPS = 50
MAX_HALVINGS = 40
TOLERANCE = 1e-10
"""Of the gain in log likelihood that another step promises."""
MAX_LAST_STEP = 1e-2

Likelihood = Callable[[Floats], tuple[float, Floats, Floats]]
"""From coefficients to the log likelihood, its gradient and the information matrix."""


def maximise(likelihood: Likelihood, terms: int) -> tuple[Floats, Floats]:
    """Find the coefficients of a concave likelihood, and their standard errors.

    Both are NaN for a coefficient with no finite estimate: one that still moves when the likelihood no
    longer does. The terms should have a scale near 1.
    """
    coefficients = np.zeros(terms)
    value, gradient, information = likelihood(coefficients)
    for _ in range(MAX_STEPS):
        covariance = np.linalg.pinv(information, hermitian=True)
        step = covariance @ gradient
        if gradient @ step < TOLERANCE:
            finite = abs(step) < MAX_LAST_STEP
            errors = np.sqrt(abs(covariance.diagonal()))
            return np.where(finite, coefficients + step, np.nan), np.where(finite, errors, np.nan)
        for _ in range(MAX_HALVINGS):
            with np.errstate(all="ignore"):
                trial = likelihood(coefficients + step)
            if trial[0] >= value - TOLERANCE and np.isfinite(trial[2]).all():
                break
            step = step / 2
        else:
            break
        coefficients, (value, gradient, information) = coefficients + step, trial
    return np.full(terms, np.nan), np.full(terms, np.nan)
