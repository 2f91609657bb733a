"""Each task's loss, calibration and answers, against statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score
from statsmodels.miscmodels.ordinal_model import OrderedModel

from bagflow.mil.calibration import InnerScores, calibrate, combination_weights
from bagflow.tasks import Classification, Ordinal, Regression, Survival

N = 3000
RNG = np.random.default_rng(0)
SCORE, NOISE = RNG.normal(size=N), RNG.logistic(size=N)
LABELS = (2 * SCORE + NOISE > 2.5).astype(int)
PAIRS = np.column_stack([-SCORE, SCORE]) / 2
TIMES, CENSORED = np.ceil(RNG.exponential(20 * np.exp(-0.8 * SCORE))), np.ceil(RNG.exponential(30, N))
FOLLOW_UP = np.column_stack([np.minimum(TIMES, CENSORED), TIMES <= CENSORED])


def binary(**settings):
    return Classification(names=("no", "yes"), negative="no", positive="yes", **settings)


def answers(task, scores, y):
    """Calibrate one member's scores, and return its columns for the same bags."""
    fitted = calibrate(task, InnerScores(scores[None], np.zeros(len(y), int)), y)
    found = task.predict(fitted.slope * scores + fitted.shift, np.array(fitted.offsets))
    return task.prediction_columns(found, np.array(fitted.reference))


def test_class_probabilities_are_a_logistic_regression_and_the_call_is_balanced():
    found = answers(binary(), PAIRS, LABELS)
    expected = sm.Logit(LABELS, sm.add_constant(SCORE)).fit(disp=0).predict()
    np.testing.assert_allclose(found["p_yes"], expected, atol=2e-3)
    np.testing.assert_array_equal(found["predicted"] == "yes", found["p_yes"] > LABELS.mean())
    best = max(balanced_accuracy_score(LABELS, cut < SCORE) for cut in np.linspace(0, 1.5, 16))
    assert balanced_accuracy_score(LABELS, found["predicted"] == "yes") > best - 0.01


def test_a_stated_prevalence_moves_the_odds_and_no_call():
    plain, stated = answers(binary(), PAIRS, LABELS), answers(binary(prevalence=0.02), PAIRS, LABELS)
    ratio = (stated["p_yes"] / stated["p_no"]) / (plain["p_yes"] / plain["p_no"])
    np.testing.assert_allclose(ratio, (0.02 / 0.98) / (LABELS.mean() / (1 - LABELS.mean())))
    np.testing.assert_array_equal(stated["predicted"], plain["predicted"])


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_a_sensitivity_target_sets_the_threshold(prevalence):
    found = answers(binary(sensitivity=0.95, prevalence=prevalence), PAIRS, LABELS)
    assert np.mean(found["predicted"][LABELS == 1] == "yes") == pytest.approx(0.95, abs=0.003)
    assert [binary(sensitivity=target).positives_needed for target in (0.9, 0.95)] == [9, 19]


def test_a_threshold_needs_a_positive_class():
    with pytest.raises(ValueError, match="need two classes"):
        Classification(names=("a", "b"), sensitivity=0.9)


def test_grades_are_a_cumulative_logit_and_are_called_as_often_as_they_occur():
    task, y = Ordinal(names=tuple("abcd")), np.digitize(1.5 * SCORE + NOISE, [-3, 0, 2])
    found = answers(task, SCORE[:, None], y)
    expected = OrderedModel(y, SCORE, distr="logit").fit(method="bfgs", disp=0).predict()
    np.testing.assert_allclose(np.column_stack([found[f"p_{name}"] for name in "abcd"]), expected, atol=2e-3)
    np.testing.assert_array_equal(np.bincount(task.encode(found["predicted"])), np.bincount(y))

    losses = task.loss(torch.tensor(SCORE[:, None]), torch.from_numpy(task.targets(y)))
    likelihoods = task.predict(SCORE[:, None], task.initial_offsets(y))[np.arange(N), y]
    np.testing.assert_allclose(losses, -np.log(likelihoods), atol=1e-5)


def test_values_are_a_least_squares_line_in_their_own_units():
    y = 60 + 9 * SCORE + NOISE
    found = answers(Regression(), SCORE[:, None], y)
    np.testing.assert_allclose(found["predicted"], np.polyval(np.polyfit(SCORE, y, 1), SCORE), atol=0.01)
    np.testing.assert_allclose(found["training_mean"], y.mean())


def test_no_value_is_predicted_far_beyond_those_of_training():
    task, y = Regression(), np.linspace(10, 90, 12)
    fitted = calibrate(task, InnerScores(task.targets(y)[None, :, None], np.zeros(12, int)), y)
    assert task.predict(np.array([[-50], [50]]), np.array(fitted.offsets)).tolist() == [[2], [98]]


def test_risks_are_a_cox_model_with_ties():
    found = answers(Survival(horizon=12.5), SCORE[:, None], FOLLOW_UP)
    cox = sm.PHReg(FOLLOW_UP[:, 0], SCORE[:, None], FOLLOW_UP[:, 1], ties="breslow").fit()
    np.testing.assert_allclose(found["risk"], cox.params * (SCORE - np.median(SCORE)), atol=2e-3)
    np.testing.assert_array_equal(found["risk_group"] == "high", np.median(SCORE) < SCORE)
    times, hazard, _ = cox.baseline_cumulative_hazard[0]  # just before each time
    expected = 1 - np.exp(-hazard[times == 13] * np.exp(cox.params * SCORE))
    np.testing.assert_allclose(found["p_event"], expected, atol=2e-3)


def test_the_survival_loss_is_least_near_the_true_effect_and_never_overflows():
    task = Survival()
    targets, effects = torch.from_numpy(task.targets(FOLLOW_UP)), np.linspace(0, 1.5, 16)
    losses = [task.loss(torch.tensor(effect * SCORE[:, None]), targets).mean() for effect in effects]
    assert 0.5 <= effects[np.argmin(losses)] <= 0.8  # the cohort's own baseline flattens it a little
    assert task.loss(torch.full((N, 1), 500.0), targets).isfinite().all()


def test_harrells_c_of_a_worked_example():
    y = np.array([[1, 2, 2, 2, 3, 4, 4, 5, 6, 7], [1, 1, 1, 0, 1, 0, 1, 0, 1, 0]]).T
    risks = np.array([2, 1, 1.5, 1.2, 0.5, 1, 0.5, -1, 0.2, 0.3])
    assert Survival().score(risks, y) == pytest.approx(28 / 33)


@pytest.mark.parametrize("outcomes", [[1.0, 2.0], [(1, 2), (3, 1)], [(-1, 1)], [(np.nan, 1)]])
def test_what_is_no_follow_up_is_refused(outcomes):
    with pytest.raises(ValueError, match="time, event"):
        Survival().encode(outcomes)


@given(st.lists(st.floats(-20, 20), min_size=6, max_size=6))
def test_calibration_keeps_the_ranking_of_any_few_scores(scores):
    scores = np.sort(scores)
    found = answers(binary(), np.column_stack([0 * scores, scores]), np.array([1, 1, 0, 1, 0, 0]))
    assert (np.diff(found["p_yes"]) >= 0).all()


def test_the_mean_of_noisy_members_is_calibrated_though_single_ones_set_the_slope():
    rng = np.random.default_rng(1)
    y = (rng.random(N) < expit(SCORE)).astype(int)
    members = (SCORE + rng.normal(0, 0.7, (5, N)))[:, :, None] * [-0.5, 0.5]
    fitted = calibrate(binary(), InnerScores(members, np.arange(N) % 5), y)
    logits = np.diff(fitted.slope * members.mean(0) + fitted.shift + fitted.offsets)
    assert sm.Logit(y, sm.add_constant(logits)).fit(disp=0).params == pytest.approx([0, 1], abs=0.1)


def test_a_combination_follows_the_part_that_knows_whatever_its_scale():
    guesses = np.random.default_rng(1).normal(size=(N, 2))
    knows, guess = combination_weights(binary(), np.array([PAIRS * 10, guesses]), LABELS, spread=0.5)
    assert knows * 10 == pytest.approx(2, abs=0.2)
    assert guess < 0.05
