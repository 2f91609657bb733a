import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from bagflow.evaluation import concordance, survival_tables
from bagflow.evaluation.cox import cox
from bagflow.evaluation.kaplan_meier import at_risk, kaplan_meier, log_rank, median_follow_up, median_survival
from bagflow.evaluation.summary import summarise
from bagflow.evaluation.survival import ScoredRisks
from bagflow.tasks import Survival
from tests.evaluation.predictors import follow_up, patients, risks, weighted

SEEDS = st.integers(0, 999)
TIME = np.array([1, 2, 2, 2, 3, 4, 4, 5, 6, 7.0])
EVENT = np.array([1, 1, 1, 0, 1, 0, 1, 0, 1, 0], bool)
SCORE = np.array([2, 1, 1.5, 1.2, 0.5, 1, 0.5, -1, 0.2, 0.3])


def measured(predictions, horizon=None, weights=None):
    task = Survival(unit="days", horizon=horizon)
    weights = np.ones(len(predictions)) if weights is None else weights
    return weighted(ScoredRisks(predictions, task), task.metrics, weights)


def tied(seed, count=60):
    """Whole times and rounded risks, so that events, censorings and risks all tie."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=count).round(1)
    time, event = follow_up(rng, 0.7 * risk, censoring=0.5)
    return risks(np.ceil(time * 6), event, risk, fold=rng.integers(3, size=count))


def arrays(predictions):
    return tuple(predictions[name].to_numpy() for name in ("time", "event", "risk", "fold"))


def test_a_small_cohort_gives_the_values_of_lifelines_and_scikit_survival():
    predictions = risks(TIME, EVENT, SCORE, p_event=1 - np.exp(-0.4 * np.exp(SCORE)))
    assert measured(predictions)["c_index"] == pytest.approx(28 / 33)
    assert measured(predictions, 5)["uno_c"] == pytest.approx(0.853995, abs=1e-6)
    assert measured(predictions, 4)["brier"] == pytest.approx(0.142786, abs=1e-6)
    assert kaplan_meier(TIME, EVENT).set_index("time")["survival"][4] == pytest.approx(0.466667, abs=1e-6)
    assert log_rank(TIME, EVENT, SCORE > 0.75) == pytest.approx(1.578656, abs=1e-6)
    assert np.ravel(cox(TIME, EVENT, SCORE[:, None], np.zeros(10))) == pytest.approx(
        [2.4671, 1.2085], abs=1e-4
    )


def by_definition(predictions, horizon):
    """Every pair in turn, with statsmodels' curves. A censoring is moved to follow the events of its time."""
    time, event, risk, fold = arrays(predictions)
    moved = time + 0.25 * ~event

    def curve(ends, at):
        fit = SurvfuncRight(moved, ends)
        return np.r_[1, fit.surv_prob][fit.surv_times.searchsorted(at + 0.5)]

    followed, observed = curve(~event, np.minimum(time, horizon)), 1 - curve(event, horizon)
    pairs = event[:, None] & (moved[:, None] < moved) & (fold[:, None] == fold)
    won, early = (np.sign(risk[:, None] - risk) + 1) / 2, pairs * ((time < horizon) / followed**2)[:, None]
    known = (event | (time > horizon)) / followed
    return {
        "c_index": np.average(won, weights=pairs),
        "uno_c": np.average(won, weights=early),
        "brier": np.mean(known * ((time <= horizon) - predictions["p_event"]) ** 2),
        "brier_baseline": np.mean(known * ((time <= horizon) - observed) ** 2),
        "observed_expected": observed / predictions["p_event"].mean(),
    }


@given(SEEDS, st.sampled_from([1, 5, concordance.BLOCK]))
def test_a_weight_counts_as_copies_of_a_patient_in_every_metric(seed, block):
    predictions, copies = tied(seed), np.random.default_rng(seed).integers(1, 4, 60)
    expected = by_definition(predictions.loc[predictions.index.repeat(copies)], 4)
    with patch.object(concordance, "BLOCK", block):
        assert measured(predictions, 4, copies) == pytest.approx(expected)


def test_an_offset_between_folds_changes_no_concordance():
    predictions = tied(0)
    shifted = predictions.assign(risk=predictions["risk"] + 5 * predictions["fold"])
    assert measured(shifted, 4) == pytest.approx(measured(predictions, 4))


def test_what_the_follow_up_cannot_show_is_undefined():
    beyond = measured(risks(TIME, EVENT, SCORE), 7)
    assert [name for name, value in beyond.items() if not np.isnan(value)] == ["c_index"]
    assert np.isnan(measured(risks(TIME, np.zeros(10, bool), SCORE))["c_index"])
    assert np.isnan(log_rank(TIME, EVENT, SCORE > 9))


def test_a_perfect_concordance_is_not_certain():
    predictions = risks(TIME, EVENT, -TIME + EVENT / 2)
    row = summarise(predictions, Survival(unit="days"), patients(predictions), 0).iloc[0]
    assert row["value"] == row["ci_high"] == 1
    assert 0.5 < row["ci_low"] < 0.9


def test_concordance_builds_no_table_of_pairs():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=20_000)
    predictions = risks(*follow_up(rng, risk), risk)
    tracemalloc.start()
    found, peak = measured(predictions), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.7 < found["c_index"] < 0.76
    assert peak < 1000 * len(risk)


@given(SEEDS)
def test_curves_medians_and_the_log_rank_test_are_statsmodels(seed):
    time, event, risk, _ = arrays(tied(seed))
    theirs, curve = SurvfuncRight(time, event), kaplan_meier(time, event)
    steps = curve[curve["events"] > 0]
    np.testing.assert_allclose(
        steps[["time", "at_risk", "survival"]].T, [theirs.surv_times, theirs.n_risk, theirs.surv_prob]
    )
    s, error = theirs.surv_prob[:-1], theirs.surv_prob_se[:-1]
    band = np.exp(-np.exp(np.log(-np.log(s)) + np.outer([-1.959964, 1.959964], error / (s * np.log(s)))))
    np.testing.assert_allclose(steps[["ci_low", "ci_high"]][:-1].T, band, rtol=1e-6)
    assert at_risk(curve, [0, 2, 2.5, 999]) == [(time >= t).sum() for t in (0, 2, 2.5, 999)]
    assert log_rank(time, event, risk > 0) == pytest.approx(survdiff(time, event, risk > 0)[0])
    for ours, ends in [(median_survival, event), (median_follow_up, ~event)]:
        assert ours(time, event) == pytest.approx(SurvfuncRight(time, ends).quantile(0.5 - 1e-9), nan_ok=True)


@settings(max_examples=10)
@given(SEEDS)
def test_hazard_ratios_are_statsmodels(seed):
    predictions, rng = tied(seed, 150), np.random.default_rng(seed + 1000)
    stage = np.repeat(["II", "I", "III"], [70, 40, 40])
    covariates = pd.DataFrame({"age": rng.normal(60, 9, 150), "stage": stage}, predictions["bag_id"])
    covariates.iloc[:5, 0] = np.nan
    ours = survival_tables.hazard_ratios(predictions, covariates).set_index(["score", "adjusted"])
    time, event, risk, fold = arrays(predictions)
    spread = np.sqrt(sum(risk[fold == k].var() * (fold == k).sum() for k in range(3)) / 147)
    for name, score in [("risk", risk / spread), ("risk_group", 1.0 * (risk > 0))]:
        adjusted = np.c_[score, covariates["age"], stage == "I", stage == "III"]
        for design, first in [(score[:, None], 0), (adjusted, 5)]:
            fit = PHReg(time[first:], design[first:], event[first:], strata=fold[first:], ties="efron").fit()
            rows = ours.loc[ours.index == (name, bool(first))]
            expected = np.c_[np.exp(fit.params), np.exp(fit.conf_int()), fit.pvalues]
            np.testing.assert_allclose(rows[["hazard_ratio", "ci_low", "ci_high", "p"]], expected, rtol=1e-5)
            assert set(rows["patients"]) == {150 - first}
    assert rows[["covariate", "level", "reference"]].to_numpy()[[0, 2]].tolist() == [
        ["", "", ""],
        ["stage", "I", "II"],
    ]


def test_a_term_with_no_finite_estimate_spares_the_others():
    time, event, risk, fold = arrays(tied(0, 150))
    never = ~event & (np.arange(150) < 30)
    coefficients, _ = cox(time, event, np.c_[never, fold, np.ones(150), risk, 2 * risk], fold)
    without = PHReg(time[~never], risk[~never], event[~never], strata=fold[~never], ties="efron").fit()
    assert coefficients == pytest.approx([np.nan] * 3 + [without.params[0], np.nan], nan_ok=True)


def test_a_patient_counts_once_whatever_the_bags_and_repeats():
    single = tied(0)
    bags = [
        single.assign(bag_id=single["bag_id"] + s, risk=single["risk"] + k)
        for k, s in [(-9, "a"), (0, ""), (1, "c")]
    ]
    many = pd.concat([*bags, *(part.assign(repeat=1, risk=0.0) for part in bags)], ignore_index=True)
    kept = survival_tables.one_row_a_patient(many, {bag: bag[:6] for bag in many["bag_id"]})
    pd.testing.assert_frame_equal(kept.sort_values("bag_id", ignore_index=True), single)


def test_true_risks_are_calibrated_at_the_horizon_despite_censoring():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=20_000)
    predictions = risks(*follow_up(rng, risk), risk, p_event=1 - np.exp(-0.5 * np.exp(risk)))
    groups = survival_tables.horizon_calibration(predictions, 0.5)
    assert groups["patients"].tolist() == [4000] * 5
    np.testing.assert_allclose(groups["observed"], groups["predicted"], atol=0.02)
    assert groups.eval("ci_low < observed < ci_high").all()
