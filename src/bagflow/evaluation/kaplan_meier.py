"""Kaplan-Meier curves and the log-rank test, of one row a patient."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bagflow.evaluation.metrics import CONFIDENCE
from bagflow.evaluation.weighted import Flags, Floats, Indices


def kaplan_meier(time: Floats, event: Flags) -> pd.DataFrame:
    """Tabulate `time, at_risk, events, censored, survival, ci_low, ci_high` at 0 and at each distinct time.

    The band is Greenwood's, on the log(-log) scale. It has no width until the first event.
    """
    times = np.unique(np.r_[0, time])
    followed, events, censored = _counts(times, time, event)
    survival = np.cumprod(1 - events / followed)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(events / (followed * (followed - events)))) / -np.log(survival)
    stretch = np.exp(ndtri((1 + CONFIDENCE) / 2) * error)
    counts = {"time": times, "at_risk": followed, "events": events, "censored": censored}
    return pd.DataFrame(
        counts | {"survival": survival, "ci_low": survival**stretch, "ci_high": survival ** (1 / stretch)}
    )


def at_risk(curve: pd.DataFrame, times: Sequence[float] | Floats) -> list[int]:
    """Count the patients of one curve who are still followed at each of the times."""
    counts: list[int] = np.r_[curve["at_risk"], 0][curve["time"].searchsorted(times)].tolist()
    return counts


def median_survival(time: Floats, event: Flags) -> float:
    """Find the first time at which the curve is at most a half. It is NaN if the curve never falls so far."""
    curve = kaplan_meier(time, event)
    return float(curve["time"][curve["survival"].round(12) <= 0.5].min())


def median_follow_up(time: Floats, event: Flags) -> float:
    """Find the median of the reverse Kaplan-Meier curve, on which an event censors the follow-up."""
    return median_survival(time, ~event)


def log_rank(time: Floats, event: Flags, group: Flags) -> float:
    """Compute chi-squared, on one degree of freedom, of a group against the rest. An empty one gives NaN."""
    times = np.unique(time)
    followed, events, _ = _counts(times, time, event)
    followed_in_group, events_in_group, _ = _counts(times, time[group], event[group])
    share = followed_in_group / followed
    variance = (events * share * (1 - share) * (followed - events) / (followed - 1).clip(min=1)).sum()
    return float((events_in_group - events * share).sum() ** 2 / variance) if variance else np.nan


def _counts(times: Floats, time: Floats, event: Flags) -> tuple[Indices, Indices, Indices]:
    """Count the patients at risk, the events and the censorings at each of the times."""
    events, censored = (
        np.bincount(times.searchsorted(time[ends]), minlength=len(times)) for ends in (event, ~event)
    )
    return (events + censored)[::-1].cumsum()[::-1], events, censored
