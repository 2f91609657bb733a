import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from bagflow.evaluation import curves
from bagflow.evaluation.classes import ScoredClasses, ScoredGrades
from bagflow.evaluation.held_out import SCORED
from bagflow.evaluation.metrics import METRICS
from bagflow.evaluation.regression import ScoredValues
from bagflow.evaluation.summary import summarise
from bagflow.tasks import Classification, Regression, Survival
from tests.evaluation.predictors import GRADES, THREE, TWO, measurements, patients, table, weighted

SEEDS = st.integers(0, 999)
CALIBRATION = ["calibration_slope", "calibration_intercept", "observed_expected"]


def tied(seed, classes):
    """Few distinct probabilities, so that many are tied."""
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(classes), rng.integers(classes, size=25)]
    counts = rng.integers(1, 4, (len(truth), classes)) + np.eye(classes)[truth]
    return truth, counts / counts.sum(1, keepdims=True), rng.uniform(0.1, 3, len(truth))


def measured(truth, probabilities, weights, positive):
    names = tuple("abcde"[: probabilities.shape[1]])
    task = Classification(names=names, positive=None if positive is None else names[positive])
    metrics = [name for name in task.metrics if name not in CALIBRATION]
    return weighted(ScoredClasses(table(truth, probabilities, task), task), metrics, weights)


@pytest.mark.parametrize("task", [TWO, THREE, GRADES, Regression(), Survival(unit="days", horizon=1)])
def test_every_metric_of_a_task_is_described_and_computed(task):
    for name in task.metrics:
        assert METRICS[name].title
        assert callable(getattr(SCORED[task.kind], name))


@given(SEEDS, st.sampled_from([(2, 1), (2, 0), (2, None), (3, None), (5, None)]))
def test_weighted_metrics_are_scikit_learns(seed, case):
    classes, positive = case
    truth, probabilities, weights = tied(seed, classes)
    predicted, weighted = probabilities.argmax(1), {"sample_weight": weights}

    def over_classes(metric, given):
        wanted = range(classes) if positive is None else [positive]
        return np.mean([metric(truth == c, given(c), **weighted) for c in wanted])

    def specificity(truth, predicted, **weighted):
        return reference.recall_score(~truth, ~predicted, **weighted)

    def ppv(truth, predicted, **weighted):
        return reference.precision_score(truth, predicted, zero_division=np.nan, **weighted)

    ours = measured(truth, probabilities, weights, positive)
    del ours["calibration_error"]
    assert ours == pytest.approx(
        {
            "auroc": over_classes(reference.roc_auc_score, lambda c: probabilities[:, c]),
            "auprc": over_classes(reference.average_precision_score, lambda c: probabilities[:, c]),
            "accuracy": reference.accuracy_score(truth, predicted, **weighted),
            "balanced_accuracy": reference.balanced_accuracy_score(truth, predicted, **weighted),
            "f1": over_classes(reference.f1_score, lambda c: predicted == c),
            "sensitivity": over_classes(reference.recall_score, lambda c: predicted == c),
            "specificity": over_classes(specificity, lambda c: predicted == c),
            "brier": reference.brier_score_loss(truth, probabilities, scale_by_half=True, **weighted),
            "ppv": over_classes(ppv, lambda c: predicted == c),
            "npv": over_classes(
                lambda truth, predicted, **w: ppv(~truth, ~predicted, **w), lambda c: predicted == c
            ),
        },
        nan_ok=True,
    )


def test_reversed_predictions_score_zero():
    ours = measured([0, 0, 1, 1], np.array([[0.1, 0.9], [0.2, 0.8], [0.8, 0.2], [0.9, 0.1]]), np.ones(4), 1)
    assert ours["auroc"] == ours["accuracy"] == 0


@pytest.mark.parametrize(("label", "missing"), [(0, "sensitivity"), (1, "specificity")])
def test_one_class_leaves_undefined_what_needs_the_other(label, missing):
    ours = measured([label] * 2, np.array([[0.1, 0.9], [0.7, 0.3]]), np.ones(2), 1)
    assert {name for name in ours if np.isnan(ours[name])} == {"auroc", "auprc", "balanced_accuracy", missing}


@given(SEEDS)
def test_curves_are_scikit_learns(seed):
    truth, probabilities, _ = tied(seed, 3)
    predictions = table(truth, probabilities, THREE)
    points = curves.operating_points(predictions, THREE).query("`class` == 'b'")
    fpr, tpr, thresholds = reference.roc_curve(truth == 1, probabilities[:, 1], drop_intermediate=False)
    precision = reference.precision_recall_curve(truth == 1, probabilities[:, 1])[0]
    np.testing.assert_allclose(points[["threshold", "sensitivity"]], np.c_[thresholds, tpr])
    np.testing.assert_allclose(points["specificity"], 1 - fpr)
    np.testing.assert_allclose(points["precision"][1:], precision[-2::-1])
    counts = curves.confusion(predictions, THREE)["bags"].to_numpy().reshape(3, 3)
    assert (counts == reference.confusion_matrix(truth, probabilities.argmax(1))).all()


@given(SEEDS)
def test_calibration_is_scikit_learns(seed):
    truth, probabilities, _ = tied(seed, 2)
    bins = curves.calibration(table(truth, probabilities), TWO)
    observed, given = calibration_curve(truth, probabilities[:, 1], n_bins=5)
    np.testing.assert_allclose(bins[["observed", "probability"]], np.c_[observed, given])
    error = measured(truth, probabilities, np.ones(len(truth)), 1)["calibration_error"]
    assert error == pytest.approx(np.average(abs(observed - given), weights=bins["bags"]))


def overconfident(seed, count):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1, 1.5, count).round(1)
    return rng.random(count) < expit(log_odds), expit(2 * log_odds + 1)


@given(SEEDS)
def test_calibration_slope_and_intercept_are_statsmodels(seed):
    truth, p = overconfident(seed, 80)
    slope = sm.GLM(truth, sm.add_constant(logit(p)), sm.families.Binomial()).fit().params[1]
    intercept = sm.GLM(truth, np.ones(80), sm.families.Binomial(), offset=logit(p)).fit().params[0]
    ours = ScoredClasses(table(truth, p), TWO).measure(CALIBRATION)[:, 0]
    assert ours == pytest.approx([slope, intercept, truth.sum() / p.sum()], abs=1e-6)


def test_the_slopes_interval_is_that_of_a_robust_regression():
    truth, p = overconfident(0, 600)
    predictions = table(truth, p)
    row = summarise(predictions, TWO, patients(predictions), 0).set_index("metric").loc["calibration_slope"]
    fit = sm.GLM(truth, sm.add_constant(logit(p)), sm.families.Binomial()).fit(cov_type="HC0")
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(fit.conf_int()[1], abs=0.02)


@pytest.mark.parametrize("scores", [[0.1, 0.2, 0.7, 0.8], [0, 0.5, 0.5, 1], [0.4] * 4])
def test_a_slope_is_undefined_where_no_finite_one_fits_best(scores):
    slope, intercept, _ = ScoredClasses(table([0, 0, 1, 1], scores), TWO).measure(CALIBRATION)[:, 0]
    assert np.isnan(slope)
    assert np.isfinite(intercept)


@given(SEEDS)
def test_net_benefit_counts_those_at_or_above_each_threshold(seed):
    truth, probabilities, _ = tied(seed, 2)
    curve = curves.net_benefit(table(truth, probabilities), TWO).set_index("threshold")
    for threshold in (0.25, 0.5, 0.6):
        for column, treated in [("net_benefit", probabilities[:, 1] >= threshold), ("treat_all", truth >= 0)]:
            _, fp, _, tp = reference.confusion_matrix(truth, treated, normalize="all").ravel()
            assert curve.loc[threshold, column] == pytest.approx(tp - fp * threshold / (1 - threshold))


@given(SEEDS)
def test_metrics_of_grades_are_scikit_learns_and_scipys(seed):
    truth, probabilities, weights = tied(seed, 4)
    copies = np.ceil(weights).astype(int)
    ours = weighted(ScoredGrades(table(truth, probabilities, GRADES), GRADES), GRADES.metrics[:3], copies)
    truth, probabilities = np.repeat(truth, copies), np.repeat(probabilities, copies, axis=0)
    assert ours == pytest.approx(
        {
            "kappa": reference.cohen_kappa_score(truth, probabilities.argmax(1), weights="quadratic"),
            "spearman": stats.spearmanr(truth, (probabilities * np.arange(4)).sum(1)).statistic,
            "mae": reference.mean_absolute_error(truth, probabilities.argmax(1)),
        }
    )


@given(SEEDS, st.sampled_from([0, 1e9]))
def test_metrics_of_measurements_are_scikit_learns_and_scipys(seed, offset):
    rng = np.random.default_rng(seed)
    truth, copies = rng.integers(8, size=30) + offset, rng.integers(1, 4, 30)
    predicted = truth + rng.integers(-2, 4, 30)
    scored = ScoredValues(measurements(truth, predicted, training_mean=offset + 3), Regression())
    truth, predicted = np.repeat(truth, copies), np.repeat(predicted, copies)
    assert weighted(scored, Regression().metrics, copies) == pytest.approx(
        {
            "mae": reference.mean_absolute_error(truth, predicted),
            "rmse": reference.root_mean_squared_error(truth, predicted),
            "r2": reference.r2_score(truth, predicted),
            "spearman": stats.spearmanr(truth, predicted).statistic,
            "mae_baseline": reference.mean_absolute_error(truth, np.full(len(truth), offset + 3)),
            "rmse_baseline": reference.root_mean_squared_error(truth, np.full(len(truth), offset + 3)),
        }
    )


def test_a_constant_has_no_correlation_in_any_draw():
    predictions = measurements(np.full(9, 0.1), np.arange(9.0))
    found = summarise(predictions, Regression(), patients(predictions), 0).set_index("metric")
    assert found.loc[["r2", "spearman"]].isna().all(axis=None)
