"""Predicting the risk of an event, from follow-up that may end before it."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from pydantic import PositiveFloat

from bagflow.tasks.base import Task, quantile_groups
from bagflow.tasks.lazy import Array, Floats, Tensor, np

MAX_LOG_HAZARD = 15.0


class Survival(Task):
    """Proportional hazards. The risk is the log hazard ratio against the median training patient.

    An outcome is a pair of a time and an event, which is 1 if it happened and 0 if follow-up ended first.

    Parameters
    ----------
    unit
        The unit of time, for reports.
    horizon
        A time by which to give the probability of the event.

    Examples
    --------
    >>> task = Survival(unit="days", horizon=1095)
    """

    kind: Literal["survival"] = "survival"
    unit: str = "days"
    horizon: PositiveFloat | None = None
    columns: ClassVar[tuple[str, ...]] = ("time", "event")
    answer_settings: ClassVar[set[str]] = {"unit", "horizon"}

    @property
    def metrics(self) -> tuple[str, ...]:
        at_horizon = ("uno_c", "brier", "brier_baseline", "observed_expected")
        return ("c_index", *(at_horizon if self.horizon else ()))

    @property
    def plots(self) -> tuple[str, ...]:
        return ("kaplan_meier", *(("survival_calibration",) if self.horizon else ()))

    @property
    def instance_title(self) -> str:
        return "Risk (0.5: a typical patient)"

    def encode(self, outcomes: Sequence[Any] | Array) -> Array:
        y = np.asarray(outcomes, np.float64)
        if y.shape[1:] != (2,) or not (
            np.isfinite(y).all() and y.min() >= 0 and np.isin(y[:, 1], (0, 1)).all()
        ):
            raise ValueError("survival needs a (time, event) pair for each bag, with an event of 0 or 1")
        return y

    def strata(self, y: Array) -> Array:
        """Group by event, then by early or late time."""
        strata = 2 * y[:, 1].astype(np.intp)
        for event in np.unique(y[:, 1]):
            strata[y[:, 1] == event] += quantile_groups(y[y[:, 1] == event, 0], 2)
        return strata

    def counts(self, y: Array) -> dict[str, int]:
        return {"events": int(y[:, 1].sum())}

    def targets(self, y: Array) -> Array:
        """Return the cohort's cumulative hazard at each bag's time (Nelson-Aalen), and its event."""
        return np.column_stack([_cumulative_hazard(np.zeros(len(y)), y, y[:, 0]), y[:, 1]]).astype(np.float32)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Use the piecewise-exponential likelihood. Unlike Cox's, it needs no other bag in the batch."""
        (hazard, event), risk = targets.unbind(-1), outputs[:, 0]
        bounded = risk.clamp(max=MAX_LOG_HAZARD)
        # The exponential continues along its tangent, so that a wild risk keeps a finite gradient.
        return bounded.exp() * (1 + risk - bounded) * hazard - event * risk

    def log_likelihood(self, scores: Floats, y: Array, offsets: Floats) -> float:
        """Use Cox's partial likelihood, with Breslow's rule for ties."""
        return float((scores[:, 0] - _log_at_risk(scores[:, 0], y[:, 0])) @ y[:, 1])

    def operating_point(self, scores: Floats, y: Array, offsets: Floats) -> tuple[Floats, Floats]:
        """The offset is the median score, and the reference that patient's hazard up to the horizon."""
        median = np.median(scores, axis=0)
        horizons = np.array([self.horizon] if self.horizon else [])
        return median, _cumulative_hazard(scores[:, 0] - median, y, horizons)

    def predict(self, scores: Floats, offsets: Floats) -> Floats:
        return scores - offsets

    def prediction_columns(self, answers: Floats, reference: Floats) -> dict[str, Array]:
        risk = answers[:, 0]
        columns = {"risk": risk, "risk_group": np.where(risk > 0, "high", "low").astype(object)}
        if self.horizon:
            columns["p_event"] = -np.expm1(-reference[0] * np.exp(risk.clip(max=MAX_LOG_HAZARD)))
        return columns

    def score(self, predicted: Array, y: Array) -> float:
        """Return Harrell's C: of the pairs whose order of events is known, the share that is ranked right."""
        time, event = y.T
        gaps = [
            predicted[row] - predicted[(time > time[row]) | ((time == time[row]) & (event == 0))]
            for row in np.flatnonzero(event)
        ]
        return float(np.mean(np.sign(np.concatenate([[], *gaps])) + 1) / 2)


def _log_at_risk(risks: Floats, times: Floats) -> Floats:
    """For each bag, sum the relative hazards of all who were followed at least as long, as a logarithm."""
    order = times.argsort()
    totals = np.logaddexp.accumulate(risks[order][::-1])[::-1]
    return totals[np.searchsorted(times[order], times)]


def _cumulative_hazard(risks: Floats, y: Array, until: Floats) -> Floats:
    """Return Breslow's estimate for a risk of 0, at each of these times."""
    order = y[:, 0].argsort()
    steps = y[:, 1] * np.exp(-_log_at_risk(risks, y[:, 0]))
    return np.asarray(np.r_[0, steps[order].cumsum()][np.searchsorted(y[order, 0], until, side="right")])
