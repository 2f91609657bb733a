"""Warn of a covariate that gives the outcome away, as the vital status does overall survival."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import StatisticsError, correlation

from bagflow.cohort.sample import Cohort, Sample

MIN_PATIENTS = 20
MIN_STRENGTH = 0.95
"""The correlation, or the share of wrong guesses that knowing the covariate avoids."""
PATIENTS_PER_LEVEL = 5
"""With fewer, a covariate's levels could tell the outcome by chance."""


def proxy_notes(cohort: Cohort) -> list[str]:
    """Return a note for each covariate that nearly determines the outcome."""
    samples = list({sample.bag_id: sample for sample in cohort.samples if sample.has_outcome}.values())
    return [
        f"The covariate `{name}` nearly determines the outcome. If it is known only afterwards, as "
        "follow-up and later treatment are, remove it: the clinical model would be too good to be true."
        for name in cohort.covariates
        if len(samples) >= MIN_PATIENTS and _strength(samples, name) >= MIN_STRENGTH
    ]


def _strength(samples: list[Sample], name: str) -> float:
    values = [sample.clinical[name] for sample in samples]
    numbers = [s.label if s.time is None else s.time for s in samples]
    pairs = [
        (x, y) for x, y in zip(values, numbers, strict=True) if isinstance(x, float) and isinstance(y, float)
    ]
    try:
        linear = abs(correlation(*zip(*pairs, strict=True))) if len(pairs) >= MIN_PATIENTS else 0
    except StatisticsError:  # one of them is constant
        linear = 0
    if isinstance(samples[0].label, float):
        return linear
    # Of a number, only whether it is known counts here: the days to death are known just for the dead.
    levels = [isinstance(value, float) or value for value in values]
    return max(linear, _avoided_errors(levels, [s.label if s.event is None else s.event for s in samples]))


def _avoided_errors(levels: Sequence[Hashable], outcomes: Sequence[Hashable]) -> float:
    """Return Goodman and Kruskal's lambda."""
    by_level: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for level, outcome in zip(levels, outcomes, strict=True):
        by_level[level][outcome] += 1
    blind = len(outcomes) - max(Counter(outcomes).values())
    informed = sum(counts.total() - max(counts.values()) for counts in by_level.values())
    return 1 - informed / blind if blind and len(by_level) * PATIENTS_PER_LEVEL <= len(outcomes) else 0
