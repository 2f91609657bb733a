import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from bagflow.evaluation.comparison import compare, holm
from bagflow.evaluation.summary import summarise, summarise_by
from tests.evaluation.null_cohorts import false_findings
from tests.evaluation.predictors import TWO, binormal, patients, table

TRUTH = np.arange(60) % 2


def summary(predictions, bags_each=1):
    return summarise(predictions, TWO, patients(predictions, bags_each), seed=0).set_index("metric")


def compared(**models):
    predictions = pd.concat(table(TRUTH, scores, model=name) for name, scores in models.items())
    return compare(predictions, "a", TWO, patients(predictions), seed=0).set_index("model")


@pytest.mark.parametrize("missed", [0, 3, 15])
def test_sensitivity_has_jeffreys_interval(missed):
    scores = np.where(TRUTH, 0.9, 0.1)
    scores[1 : 2 * missed : 2] = 0.2
    row = summary(table(TRUTH, scores)).loc["sensitivity"]
    assert row["value"] == pytest.approx(1 - missed / 30)
    expected = stats.beta.interval(0.95, 30 - missed + 0.5, missed + 0.5)
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(expected, abs=0.015)


def test_a_perfect_score_is_not_certain():
    row = summary(table(TRUTH, np.where(TRUTH, 0.9, 0.1))).loc["auroc"]
    assert row["value"] == pytest.approx(1) == row["ci_high"]
    assert 0.85 < row["ci_low"] < 0.97


def test_copies_of_a_patients_slide_do_not_narrow_the_interval():
    scores = binormal(np.random.default_rng(0), TRUTH, 0.8)
    tripled = table(np.repeat(TRUTH, 3), np.repeat(scores, 3))
    np.testing.assert_allclose(
        summary(tripled, bags_each=3), summary(table(TRUTH, scores)), atol=0.015, rtol=0.02
    )


def test_repeats_are_measured_apart_and_add_no_patients():
    rng = np.random.default_rng(0)
    first, second = binormal(rng, TRUTH, 0.9), binormal(rng, TRUTH, 0.7) / 10
    both = summary(pd.concat([table(TRUTH, first), table(TRUTH, second, repeat=1)]))
    assert both["value"]["auroc"] == pytest.approx(
        np.mean([roc_auc_score(TRUTH, s) for s in (first, second)])
    )
    twice = summary(pd.concat([table(TRUTH, first), table(TRUTH, first, repeat=1)[::-1]]))
    np.testing.assert_allclose(twice, summary(table(TRUTH, first)))


def test_intervals_cover_the_truth_near_a_perfect_score():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        row = summary(table(TRUTH[:40], binormal(rng, TRUTH[:40], 0.98))).loc["auroc"]
        covered.append(row["ci_low"] <= 0.98 <= row["ci_high"])
    assert np.mean(covered) >= 0.9


def test_a_site_with_one_class_has_no_auroc_and_a_blank_site_no_row():
    sites = ["one", "two", "one", "one", "one", None]
    predictions = table([0, 1, 0, 1, 1, 0], [0.1, 0.9, 0.6, 0.5, 0.7, 0.2], site=sites)
    found = summarise_by(["site"], predictions, TWO, patients(predictions), 0).set_index(["metric", "site"])
    assert found.loc["auroc", "bags"].to_dict() == {"one": 4, "two": 1}
    assert found.loc[("auroc", "one"), "value"] == 0.75
    assert found.loc[("auroc", "two"), ["value", "ci_low", "ci_high"]].isna().all()


def delong_error(first, second):
    """DeLong et al. 1988, from each patient's share of the pairs won."""
    gap = np.subtract(*((s[TRUTH == 1, None] > s[TRUTH == 0]).astype(float) for s in (first, second)))
    return np.sqrt(sum(gap.mean(axis).var(ddof=1) / 30 for axis in (0, 1)))


@pytest.mark.parametrize("seed", range(3))
def test_a_paired_comparison_agrees_with_delong(seed):
    rng = np.random.default_rng(seed)
    first = binormal(rng, TRUTH, 0.85)
    second = 0.6 * first + 0.4 * rng.random(60)
    row = compared(a=first, b=second).loc["b"]
    difference, error = (
        roc_auc_score(TRUTH, second) - roc_auc_score(TRUTH, first),
        delong_error(first, second),
    )
    assert row["difference"] == pytest.approx(difference)
    assert row["ci_high"] - difference == pytest.approx(stats.t.ppf(0.975, 59) * error, rel=0.07)
    assert row["p"] == pytest.approx(2 * stats.t.sf(abs(difference) / error, 59), abs=0.03)


def test_a_rare_class_widens_the_comparison_as_in_welchs_test():
    truth, rng = (np.arange(60) < 5).astype(int), np.random.default_rng(0)
    first, second = (binormal(rng, truth, 0.75) for _ in "ab")
    predictions = pd.concat([table(truth, first, model="a"), table(truth, second, model="b")])
    row = compare(predictions, "a", TWO, patients(predictions), seed=0).iloc[0]
    gap = np.subtract(*((s[:5, None] > s[5:]).astype(float) for s in (second, first)))
    # Two samples whose means differ by the gap in AUROC, and whose variances are DeLong's.
    welch = stats.ttest_ind(gap.mean(1), gap.mean(0) - gap.mean(), equal_var=False).confidence_interval()
    assert row["ci_high"] - row["ci_low"] == pytest.approx(welch.high - welch.low, rel=0.07)


def test_the_same_ranking_is_no_difference():
    first = binormal(np.random.default_rng(0), TRUTH, 0.9)
    found = compared(a=first, b=first**2, c=1 - first)
    assert found.loc["b", ["difference", "ci_low", "ci_high", "p_holm"]].tolist() == [0, 0, 0, 1]
    assert found.loc["c", "p_holm"] == 2 * found.loc["c", "p"] < 0.001
    assert compared(a=first).empty


@given(st.lists(st.floats(0, 0.2), min_size=1, max_size=8), st.floats(0.011, 0.2))
def test_holm_rejects_what_stepping_down_does(p, level):
    rejected = set()
    for step, test in enumerate(np.argsort(p)):
        if p[test] * (len(p) - step) > level:
            break
        rejected.add(test)
    assert set(np.flatnonzero(holm(np.array(p)) <= level)) == rejected


def test_the_tests_rarely_find_what_is_not_there():
    """benchmarks/intervals.py gives this for every task, from more cohorts."""
    shares = false_findings("survival", cohorts=100, count=60, trained=True)
    assert shares[["paired", "paired_corrected", "added_value", "chance", "log_rank_corrected"]].max() <= 0.09
