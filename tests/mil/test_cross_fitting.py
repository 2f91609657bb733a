"""The estimators as a notebook uses them: members, combinations, and every task."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from bagflow.errors import InputError
from bagflow.mil import data
from bagflow.mil.bag import Bag
from bagflow.mil.catalogue import MODELS
from bagflow.mil.factory import make_estimator
from bagflow.mil.outcomes import inner_splits
from bagflow.tasks import Ordinal
from tests.mil.bags import VARIANTS, WIDTH, finding, planted, reloaded, small

LABELS = np.arange(40) % 2
BAGS = planted(LABELS)
QUICK = {"epochs": 4, "batch_size": 8, "validation": 0.34, "learning_rate": 0.003, "mixed_precision": False}


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2)), min_size=2, max_size=40))
def test_inner_folds_hold_each_bag_out_once_and_never_split_a_patient(rows):
    patients, strata = np.array([*rows, (99, 0)]).T
    splits = inner_splits(strata, patients, 0.2, seed=0)
    assert sorted(np.concatenate([split.val for split in splits])) == list(range(len(strata)))
    for split in splits:
        assert len(split.train) + len(split.val) == len(strata) > len(split.val) > 0
        assert not set(patients[split.train]) & set(patients[split.val])


def test_a_rare_class_is_spread_over_the_inner_folds():
    strata = (np.arange(50) % 10 == 0).astype(int)
    assert [strata[split.val].sum() for split in inner_splits(strata, None, 0.2, seed=3)] == [1] * 5


def test_out_of_fold_scores_know_nothing_of_labels_that_members_learn_by_heart():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 2)
    bags, y = list(rng.normal(size=(60, 3, 100))[patients]), (np.arange(60) % 2)[patients]
    model = small("attmil", validation=0.2, bag_noise=0, batch_size=32).fit(bags, y, groups=patients)
    assert roc_auc_score(y, model.predict_proba(bags)[:, 1]) > 0.95
    assert roc_auc_score(y, np.diff(model.inner_.out_of_fold)) < 0.65
    assert model.calibration_.slope < 0.3


def test_linear_is_scikit_learns_logistic_regression_on_the_mean():
    rng = np.random.default_rng(0)
    bags = list(rng.normal(size=(80, 5, 20)) @ rng.normal(size=(20, 20)))
    means = scale([bag.mean(0) for bag in bags])
    y = rng.random(80) < expit(2 * means[:, 0] - 1)
    ours = make_estimator("linear", penalty=0.1, validation=0).fit(bags, y)
    # Two opposite columns of weights bear half the penalty of their difference.
    theirs = LogisticRegression(C=2 / (0.1 * 80), class_weight="balanced", tol=1e-8).fit(means, y)
    np.testing.assert_allclose(ours.predict_proba(bags), theirs.predict_proba(means), atol=1e-3)


def test_a_step_in_parts_equals_the_whole_step(monkeypatch):
    model = small("dsmirl", epochs=2, dropout=0, bag_noise=0, optimiser="sgd")
    whole = clone(model).fit(BAGS, LABELS).predict_proba(BAGS)
    monkeypatch.setattr(data, "INSTANCES_AT_ONCE", 30)
    np.testing.assert_allclose(model.fit(BAGS, LABELS).predict_proba(BAGS), whole, atol=1e-5)


@pytest.mark.parametrize("focal", ["A", "B"])
def test_dsmirl_finds_a_focus_in_either_of_two_unnamed_classes(focal):
    names = np.array(["B", "A"] if focal == "A" else ["A", "B"])
    model = small("dsmirl", epochs=30).fit(BAGS, names[LABELS])
    assert model.task_.negative is None
    unseen = planted(LABELS, seed=1)
    assert model.score(unseen, names[LABELS]) >= 0.95
    towards_b = np.concatenate([view.probability for view in model.explain(unseen)])
    is_focus = np.concatenate(unseen) @ finding(1) > 150
    assert roc_auc_score(is_focus, towards_b if focal == "B" else -towards_b) > 0.95


@pytest.mark.parametrize(
    ("names", "negative"),
    [
        (["normal", "tumour"], "normal"),
        ([0, 1], "0"),
        ([False, True], "False"),
        (["LUAD", "LUSC"], None),
        ([0, 1, 2], None),
    ],
)
def test_the_negative_class_is_recognised_as_in_a_sheet(names, negative):
    model = small("mean", epochs=1).fit(BAGS, y := np.resize(names, 40))
    assert model.task_.negative == negative
    assert model.predict(BAGS).dtype == y.dtype


def test_an_unknown_negative_is_refused():
    with pytest.raises(ValueError, match=r"'Normal'.*\['normal', 'tumour'\]"):
        small("dsmirl", negative="Normal").fit(BAGS, np.resize(["normal", "tumour"], 40))


@pytest.mark.parametrize("name", ["dsmirl", "linear", "ensemble"])
@pytest.mark.parametrize("y", [np.linspace(0.1, 0.9, 8), np.arange(50, 58), [0.5, 1.5] * 4])
def test_measurements_are_not_taken_for_classes(name, y):
    with pytest.raises(ValueError, match='task="regression"'):
        make_estimator(name).fit(BAGS[:8], y)


def graded(seed, count=90):
    """Return bags with one instance whose finding grows with a hidden severity, and outcomes of each kind."""
    rng = np.random.default_rng(seed)
    severity, bags = rng.random(count), rng.normal(size=(count, 8, WIDTH)) / 2
    bags[:, 3] += (0.3 + severity[:, None]) * finding(1)
    times = np.exp(-5 * severity) * rng.lognormal(0, 0.2, count)
    return list(bags), {
        "regression": ("regression", 40 + 30 * severity),
        "survival": ("survival", np.column_stack([times.clip(max=0.4), times < 0.4])),
        "ordinal": (
            Ordinal(names=("low", "middle", "high")),
            np.array(["low", "middle", "high"])[(3 * severity).astype(int)],
        ),
    }


@pytest.mark.parametrize("kind", ["regression", "survival", "ordinal"])
@pytest.mark.parametrize("name", [*(name for name in MODELS if name in VARIANTS), "dsmirl-label", "linear"])
def test_every_model_learns_every_task(name, kind, tmp_path):
    (bags, outcomes), (unseen, expected) = graded(0), graded(1)
    model = (
        small(name, bag_noise=0, dropout=0, learning_rate=0.01) if name in VARIANTS else make_estimator(name)
    )
    model.set_params(task=outcomes[kind][0]).fit(bags, outcomes[kind][1])
    assert model.score(unseen, expected[kind][1]) > (0.55 if kind == "ordinal" else 0.7)
    loaded = reloaded(name.partition("-")[0], model, tmp_path)
    np.testing.assert_array_equal(loaded.predict(unseen), model.predict(unseen))
    (view,) = model.explain([unseen[np.argmax(expected["regression"][1])]])
    assert view.class_probabilities.shape == (8, len(model.task_.classes))
    if name in ("dsmirl", "max", "linear"):
        assert view.score.argmax() == 3
        assert view.score[3] > 0.5


def test_scikit_learn_cross_validates_a_regression():
    (bags, outcomes), model = graded(0), make_estimator("linear", task="regression", epochs=3)
    assert is_regressor(model)
    assert cross_val_score(model, bags, outcomes["regression"][1], cv=2, scoring="r2").min() > 0.7


def test_the_ensemble_is_the_weighted_sum_of_the_models_that_it_names(tmp_path):
    model, unseen = make_estimator("ensemble", **QUICK).fit(BAGS, LABELS), planted(LABELS, seed=1)
    alone = [make_estimator(name, **QUICK).fit(BAGS, LABELS) for name in ("dsmirl", "attmil", "linear")]
    expected = sum(weight * part.scores(unseen) for weight, part in zip(model.weights_, alone, strict=True))
    np.testing.assert_allclose(model.scores(unseen), expected, atol=1e-6)
    views = list(reloaded("ensemble", model, tmp_path).explain(unseen))
    np.testing.assert_allclose([view.answer for view in views], model.predict_proba(unseen), atol=1e-5)
    assert (
        roc_auc_score(np.concatenate(unseen) @ finding(1) > 150, np.concatenate([v.score for v in views]))
        > 0.95
    )


def patients(seed, count=300):
    """Return bags whose image, age and stage each tell a part of the label."""
    rng = np.random.default_rng(seed)
    image, age, stage = rng.normal(size=count), rng.normal(60, 10, count), rng.choice(["I", "II"], count)
    y = rng.random(count) < expit(2 * image + (age - 60) / 7 + 2 * (stage == "II") - 1)
    age[::20] = np.nan
    rows = zip(image, age, stage.tolist(), strict=True)
    return [Bag(np.full((2, 3), x), clinical={"Age": a, "Stage": s}) for x, a, s in rows], y


def test_the_joint_model_beats_both_of_its_parts(tmp_path):
    (bags, y), (unseen, truth) = patients(0), patients(1)
    models = [make_estimator(name).fit(bags, y) for name in ("linear", "clinical", "linear+clinical")]
    image, clinical, joint = (roc_auc_score(truth, model.predict_proba(unseen)[:, 1]) for model in models)
    assert joint > max(image, clinical) + 0.05 > min(image, clinical) > 0.7
    loaded = reloaded("linear+clinical", models[2], tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(unseen), models[2].predict_proba(unseen))


def test_covariates_as_a_new_sheet_may_give_them():
    model = make_estimator("clinical").fit(*patients(0))

    def risk(**clinical):
        return model.predict_proba([Bag(None, clinical=clinical)])[0, 1]

    assert risk(Age="70", Stage="ii") == risk(Stage="II", Age=70.0)
    assert risk(Age=70, Stage="I") < risk(Age=70, Stage="new") < risk(Age=70, Stage="II")
    with pytest.raises(InputError, match="needs the covariate `Stage`"):
        risk(Age=70)
    with pytest.raises(InputError, match="`old` is none"):
        risk(Age="old", Stage="I")
