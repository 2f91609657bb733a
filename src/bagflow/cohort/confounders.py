"""Whether a model could tell the label from where, or on what, a sample was scanned."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.sample import Cohort
from bagflow.utils.wording import listed

SIGNIFICANCE = 0.05
MIN_CRAMERS_V = 0.1
"""In a large cohort, a weaker association than this is significant and yet of no use to a model."""
PERMUTATIONS = 9_999


def confounders(
    cohort: Cohort, groups: Mapping[str, str | None] | None = None, by: str = "site"
) -> list[str]:
    """A warning if the label goes with the group. `groups` maps sample ids to theirs: by default, sites."""
    if groups is None:
        groups = {sample.sample_id: sample.site for sample in cohort.samples}
    seen: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for sample in cohort.samples:
        if sample.label is not None and (group := groups.get(sample.sample_id)):
            seen[sample.patient_id][0].add(group)
            seen[sample.patient_id][1].add(sample.label)
    # A patient's samples are not independent, so each patient counts once.
    counts = Counter((" + ".join(sorted(at)), " + ".join(sorted(own))) for at, own in seen.values())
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
    return [
        f"The label is confounded with {by} (Cramér's V {strength:.2f}, p = {p_value:.2g}). "
        f"Patients: {listed(tallies)}. A model may learn the {by} instead of the finding: "
        f"balance the classes, or judge it within each {by}."
    ]


def association(table: NDArray[np.int64]) -> tuple[float, float]:
    """Cramér's V, and the p-value of chi-squared among shuffled tables, which holds for small counts too."""
    from scipy.stats import random_table

    rows, columns = table.sum(1), table.sum(0)
    expected = np.outer(rows, columns) / table.sum()
    shuffled = random_table(rows, columns, seed=np.random.default_rng(0))

    def chi_squared(counts: NDArray[np.int64]) -> float:
        return float(((counts - expected) ** 2 / expected).sum())

    observed = chi_squared(table)
    as_large = sum(
        chi_squared(draw) >= observed - 1e-9 for _ in range(PERMUTATIONS // 99) for draw in shuffled.rvs(99)
    )
    return (observed / table.sum() / (min(table.shape) - 1)) ** 0.5, (as_large + 1) / (PERMUTATIONS + 1)
