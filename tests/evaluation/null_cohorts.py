"""Simulated cohorts in which there is nothing to find, and the p-values that the tests give on them."""

import numpy as np
import pandas as pd
from scipy.special import expit

from bagflow.evaluation.bootstrap import HeldOut
from bagflow.evaluation.comparison import PairedTests, against_chance
from bagflow.evaluation.metrics import METRICS
from bagflow.evaluation.summary import Summary
from bagflow.evaluation.survival_tables import risk_group_test
from bagflow.tasks import Ordinal, Regression, Survival
from tests.evaluation.predictors import TWO, follow_up, measurements, patients, risks, table

FOLDS = 5
FEATURES = 32
THREE_GRADES = Ordinal(names=("G1", "G2", "G3"))
TASKS = {task.kind: task for task in (TWO, THREE_GRADES, Regression(), Survival(unit="years"))}


def draw_outcomes(kind, rng, signal):
    """Return a number that a linear model can learn from, and a function from scores to predictions."""
    if kind == "survival":
        time, event = follow_up(rng, signal)
        return event - time * event.sum() / time.sum(), lambda score: risks(time, event, score)
    value = signal + rng.logistic(size=len(signal))
    if kind == "regression":
        return value, lambda score: measurements(value, score, training_mean=0.0)
    if kind == "classification":
        return 4.0 * (value > 0), lambda score: table(value > 0, expit(score))
    grade = np.digitize(value, [-1, 1])

    def predictions(score):
        chances = np.diff(expit([-1, 1] - score[:, None]), prepend=0, append=1)
        calls = np.array(THREE_GRADES.names)[np.digitize(score, [-0.4, 0.4])]
        return table(grade, chances, THREE_GRADES, predicted=calls)

    return 2.0 * grade, predictions


def cross_validated(features, target):
    """Held-out scores of a ridge regression, with the patients dealt into folds in turn."""
    folds, scores = np.arange(len(target)) % FOLDS, np.empty(len(target))
    for fold in range(FOLDS):
        x, y = features[folds != fold], target[folds != fold]
        weights = np.linalg.solve(x.T @ x + features.shape[1] * np.eye(x.shape[1]), x.T @ (y - y.mean()))
        scores[folds == fold] = features[folds == fold] @ weights
    return scores


def p_values(kind, seed, count, trained):
    """Test one cohort. Scores are fixed, as in an external cohort, or `trained` by cross-validation.

    Two equally good models see the signal through their own noise. The images of a third are pure noise.
    """
    rng, task = np.random.default_rng(seed), TASKS[kind]
    signal = rng.normal(size=count)
    target, predict = draw_outcomes(kind, rng, signal)
    scores = {name: (signal + rng.normal(size=count)) / 2 for name in ("first", "second")}
    scores["noise"] = rng.normal(size=count)
    if trained:
        inputs = {name: np.c_[2 * score, rng.normal(size=(count, 4))] for name, score in scores.items()}
        inputs["noise"] = rng.normal(size=(count, FEATURES))
        inputs["joint"] = np.c_[inputs["first"], rng.normal(size=count)]
        scores = {name: cross_validated(features, target) for name, features in inputs.items()}
    folds = np.arange(count) % FOLDS if trained else 0
    models = {name: predict(score).assign(model=name, fold=folds) for name, score in scores.items()}
    noise = models.pop("noise")
    tests = PairedTests(HeldOut(pd.concat(models.values()), task, patients(noise)), task.metrics[0], seed)
    summary = Summary(HeldOut(noise, task, patients(noise)), task.metrics[:3], seed)
    found = {"chance": against_chance(summary)["p"][0]}
    found["paired"], found["paired_corrected"] = tests.table([("second", "first")]).loc[
        0, ["p", "p_corrected"]
    ]
    if trained:
        # Noise does make a joint model a little worse, so only a gain is a false finding.
        claim = tests.table([("joint", "first")]).iloc[0]
        is_gain = (claim["difference"] > 0) == METRICS[task.metrics[0]].higher_is_better
        found["added_value"] = claim["p"] if is_gain else 1
    if kind == "survival":
        found["log_rank"], found["log_rank_corrected"] = risk_group_test(noise).loc[0, ["p", "p_corrected"]]
    return found


def false_findings(kind, cohorts, count, trained):
    """The share of cohorts in which each test gives p < 0.05."""
    return (pd.DataFrame(p_values(kind, seed, count, trained) for seed in range(cohorts)) < 0.05).mean()
