import numpy as np
import pytest
from scipy import stats

from bagflow.cohort.confounders import association, confounders
from tests.cohort.cohorts import cohort_of


def by_site(slides=1, **sites):
    rows = [
        (f"{site}{label}{n}", label, site)
        for site, counts in sites.items()
        for label, count in zip(("normal", "tumour"), counts, strict=True)
        for n in range(count)
    ]
    return cohort_of(rows * slides, extra="site")


@pytest.mark.parametrize("table", [[[8, 2], [2, 8]], [[6, 4], [4, 6]], [[30, 20], [21, 29]]])
def test_association_agrees_with_fishers_exact_test(table):
    strength, p_value = association(np.array(table))
    assert strength == pytest.approx(stats.contingency.association(table))
    assert p_value == pytest.approx(stats.fisher_exact(table).pvalue, abs=0.015)


def test_a_confounded_site_is_reported_with_its_counts():
    (warning,) = confounders(by_site(Leeds=(18, 3), Oslo=(2, 15)))
    assert "Leeds (18 normal, 3 tumour) and Oslo (2 normal, 15 tumour)" in warning


@pytest.mark.parametrize("sites", [{"A": (20, 10), "B": (10, 5)}, {"A": (9, 9)}, {}])
def test_balanced_or_single_sites_are_not(sites):
    assert confounders(by_site(**sites)) == []


def test_many_slides_of_one_patient_are_no_more_evidence_than_one():
    assert confounders(by_site(slides=20, A=(3, 1), B=(1, 3))) == []


def test_any_grouping_can_be_audited():
    cohort = by_site(A=(10, 10))
    scanners = {s.sample_id: "Aperio" if s.label == "tumour" else "Philips" for s in cohort.samples}
    (warning,) = confounders(cohort, scanners, by="scanner")
    assert "confounded with scanner (Cramér's V 1.00" in warning
