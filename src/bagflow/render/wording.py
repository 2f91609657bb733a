"""How pages and figures word numbers, and what they call a study's patients, samples and tiles."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import floor, inf, isfinite, log10
from typing import Any, Self

from bagflow.evaluation.metrics import METRICS, SIGNIFICANCE
from bagflow.study.study import Study
from bagflow.utils.wording import counted, plural

Row = Mapping[str, Any]
"""A row of a table of metrics, with `metric, value, ci_low, ci_high`. NaN stands for undefined."""

EPONYMS = ("Brier", "Spearman", "Uno")
WARNINGS = {
    "far_from_training": "Far outside the training data, so do not trust",
    "in_training": "Among the training data, so too favourable",
    "n_excluded": "Some of its samples are excluded",
}
"""What the flags of a prediction mean, by their columns."""


@dataclass(frozen=True)
class Nouns:
    """The clinician's words for a bag, a sample and an instance, in the singular."""

    case: str
    sample: str
    tile: str

    @classmethod
    def of(cls, study: Study) -> Self:
        is_ct = study.preprocessing.kind == "volume"
        sample = "scan" if is_ct else "slide"
        tile = "tile" if not is_ct else "slice" if study.preprocessing.ct.instances == "slices" else "patch"
        by_patient = all(each.bag_id == each.patient_id for each in study.cohort.samples)
        return cls("patient" if by_patient else sample, sample, tile)


def metric_name(metric: str) -> str:
    """Give a metric's title as it stands inside a sentence."""
    title = METRICS[metric].title
    return title[0].lower() + title[1:] if title[1].islower() and not title.startswith(EPONYMS) else title


def amount(value: float) -> str:
    """Write a number of any size to three significant digits, or as a whole number."""
    return f"{value:,.{_decimals(value) if value % 1 else 0}f}" if isfinite(value) else "undefined"


def number(value: float, metric: str, sign: str = "", like: float | None = None) -> str:
    """Write a metric's value. One in the outcome's own units gets as many decimals as `like` needs."""
    about = METRICS[metric]
    decimals = 3 if about.limits[1] < inf else 2 if about.higher_is_better is not False else None
    if decimals is None:
        decimals = _decimals(value if like is None else like)
    return f"{value:{sign}z,.{decimals}f}" if isfinite(value) else "undefined"


def interval(row: Row, sign: str = "") -> str:
    """Write `0.85 to 0.95`, or nothing if the row has no interval or too few patients to give it a width."""
    ends = row["ci_low"], row["ci_high"]
    like = row["value"] if not sign else max(map(abs, ends))
    written = (number(end, row["metric"], sign, like) for end in ends)
    return " to ".join(written) if all(map(isfinite, ends)) and ends[0] < ends[1] else ""


def value(row: Row, sign: str = "") -> str:
    like = max(abs(row["ci_low"]), abs(row["ci_high"])) if sign and isfinite(row["ci_low"]) else None
    return number(row["value"], row["metric"], sign, like)


def estimate(row: Row, sign: str = "", prefix: str = "") -> str:
    """Write `0.90 (0.85 to 0.95)`, with `prefix` inside the brackets."""
    ends = interval(row, sign)
    return f"{value(row, sign)} ({prefix}{ends})" if ends else value(row, sign)


def hazard_ratio(row: Row, prefix: str = "") -> str:
    if not isfinite(row["hazard_ratio"]):
        return "undefined"
    return f"{amount(row['hazard_ratio'])} ({prefix}{amount(row['ci_low'])} to {amount(row['ci_high'])})"


def p_value(p: float, prefix: str = "") -> str:
    """Write `0.012` or `< 0.001`, or with a prefix `p = 0.012`."""
    if p < 0.001:
        return f"{prefix} < 0.001".strip()
    written = f"{p:.{3 if p < 0.1 else 2}f}" if isfinite(p) else "undefined"
    return f"{prefix} = {written}" if prefix else written


def _decimals(value: float) -> int:
    return max(2 - floor(log10(abs(value))), 0) if value and isfinite(value) else 0


def joined(words: Iterable[str]) -> str:
    """Write `a, b and c`, however long."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def adjusted_p(test: Row) -> float:
    """Give the larger of a comparison's two p-values: for many tests, and for cross-validation."""
    return float(max(test["p_holm"], test["p_corrected"]))


def verdict(test: Row, p: float) -> str:
    """Say whether a row of comparisons.csv shows its model to be better or worse than its reference."""
    if not p < SIGNIFICANCE:
        return "not shown to differ"
    return "better" if (test["difference"] > 0) == METRICS[test["metric"]].higher_is_better else "worse"


def difference(test: Row, prefix: str = "") -> str:
    return estimate({**test, "value": test["difference"]}, "+", prefix)


FILTERS: tuple[Callable[..., object], ...] = (
    *(amount, counted, difference, estimate, hazard_ratio, interval, joined),
    *(metric_name, number, p_value, plural, adjusted_p, value, verdict),
)
"""What the templates may use."""
