"""Warn when a model could tell the outcome from where, or on what, a sample was scanned."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.sample import Cohort
from bagflow.cohort.stratification import strata_of
from bagflow.tasks import Survival
from bagflow.utils.wording import listed

SIGNIFICANCE = 0.05
MIN_CRAMERS_V = 0.1
"""In a large cohort, a weaker association than this is significant and yet of no use to a model."""
PERMUTATIONS = 9_999


def confounders(
    cohort: Cohort, groups: Mapping[str, str | None] | None = None, by: str = "site"
) -> list[str]:
    """Return a warning if the outcome goes with the group. `groups` has each sample's; by default, sites."""
    if groups is None:
        groups = {sample.sample_id: sample.site for sample in cohort.samples}
    cohort = cohort.subset(s for s in cohort.samples if s.has_outcome and groups.get(s.sample_id))
    places_of = defaultdict(set)
    for sample in cohort.samples:
        places_of[sample.patient_id].add(str(groups[sample.sample_id]))
    # A patient's samples are not independent, so each patient counts once.
    counts = Counter(
        (" + ".join(sorted(places_of[patient])), " + ".join(sorted(labels)))
        for patient, labels in _labels(cohort).items()
    )
    places, labels = sorted({place for place, _ in counts}), sorted({label for _, label in counts})
    if len(places) < 2 or len(labels) < 2:
        return []
    strength, p_value = association(
        np.array([[counts[place, label] for label in labels] for place in places])
    )
    if p_value >= SIGNIFICANCE or strength < MIN_CRAMERS_V:
        return []
    tallies = (
        f"{place} ({', '.join(f'{counts[place, label]} {label}' for label in labels)})"
        for place in sorted(places, key=lambda place: -sum(counts[place, label] for label in labels))
    )
    noun, remedy = (
        ("label", "balance the classes") if cohort.task.classes else ("outcome", "balance the cohort")
    )
    return [
        f"The {noun} is confounded with {by} (Cramér's V {strength:.2f}, p = {p_value:.2g}). "
        f"Patients: {listed(tallies)}. A model may learn the {by} instead of the finding: "
        f"{remedy}, or judge it within each {by}."
    ]


def association(table: NDArray[np.int64]) -> tuple[float, float]:
    """Return Cramér's V, and chi-squared's p-value among shuffled tables, valid for small counts too."""
    from scipy import stats

    method = stats.MonteCarloMethod(n_resamples=PERMUTATIONS, batch=99, rng=np.random.default_rng(0))
    p_value = stats.chi2_contingency(table, correction=False, method=method).pvalue
    return float(stats.contingency.association(table)), float(p_value)


def _labels(cohort: Cohort) -> dict[str, set[str]]:
    """Return each patient's classes or, for other tasks, which half of the outcomes they are in."""
    if cohort.task.classes or not cohort.samples:
        return strata_of(cohort)
    if isinstance(cohort.task, Survival):
        return {s.patient_id: {"with the event" if s.event else "censored"} for s in cohort.samples}
    values = {sample.patient_id: float(sample.label or 0) for sample in cohort.samples}
    median = np.median(list(values.values()))
    return {
        patient: {f"{'above' if value > median else 'up to'} {median:g}"} for patient, value in values.items()
    }
