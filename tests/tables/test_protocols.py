from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from bagflow.errors import InputError
from bagflow.tables import runs
from bagflow.tables.methods import estimator
from bagflow.tables.protocols import Run, correct_at_best_threshold, cross_validate
from bagflow.tables.settings import Benchmarks, Method
from bagflow.tables.table import BagTable
from tests.classic.concepts import planted

TABLE = BagTable(*planted(40))
RUN = Run("real", repeat=0, folds=4, seed=0)


@given(st.lists(st.integers(0, 5), min_size=8, max_size=8), st.integers(1, 7))
def test_the_best_threshold_is_the_best_of_all_however_rare_a_class(scores, positives):
    labels, scores = (np.arange(8) < positives).astype(int), np.array(scores, float)
    assert correct_at_best_threshold(labels, scores) == max(
        sum((scores >= cut) == labels) for cut in range(7)
    )


def test_held_out_is_scikit_learns_cross_validation():
    table = replace(TABLE, labels=np.random.default_rng(0).permutation(TABLE.labels))
    method = estimator("open_exponential").set_params(random_state=RUN.random_state)
    folds = StratifiedKFold(4, shuffle=True, random_state=RUN.random_state)
    expected = np.mean(cross_val_predict(method, table.bags, table.labels, cv=folds) == table.labels)
    assert cross_validate(method, table, RUN)["held_out"] == expected


def test_peeking_lifts_shuffled_labels_but_leaves_the_held_out_score_alone(monkeypatch):
    method = estimator("attmil").set_params(widths=(8,), splits_at_once=3)
    shuffled = replace(RUN, labels="shuffled")
    peeked = cross_validate(method, TABLE, shuffled)
    fit_splits = type(method).fit_splits
    monkeypatch.setattr(type(method), "fit_splits", lambda *given, after_epoch: fit_splits(*given))
    last_epoch_only = cross_validate(method, TABLE, shuffled)
    assert peeked["test_selected"] > last_epoch_only["test_selected"] > 0.55
    assert peeked["held_out"] == last_epoch_only["held_out"] < 0.7


@pytest.mark.parametrize("name", get_args(Method))
def test_every_listed_method_beats_chance_on_an_easy_table(name):
    bags = [np.tile(bag + 3 * label, 40) for bag, label in zip(*planted(60), strict=True)]
    accuracy = cross_validate(estimator(name), BagTable(bags, np.arange(60) % 2), replace(RUN, folds=2))
    assert accuracy["held_out"] >= 0.8


def test_only_new_runs_are_computed(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(runs, "cross_validate", lambda *given: calls.append(given) or cross_validate(*given))

    def computed(table=TABLE, **changes):
        calls.clear()
        settings = Benchmarks(**{"methods": ["apr_all_positive"], "repeats": 2, "folds": 2} | changes)
        assert len(list(runs.records("toy", table, settings, tmp_path))) >= 3
        return len(calls)

    assert [computed(), computed(), computed(repeats=3)] == [3, 0, 1]
    assert computed(methods=["mi_svm", "apr_all_positive"]) == 3
    assert [computed(seed=1), computed(folds=3), computed(BagTable(*planted(40, seed=1)))] == [3, 3, 3]


def test_too_few_bags_for_the_folds_is_named(tmp_path):
    with pytest.raises(InputError, match="only 20 bags of one class, too few for 21 folds"):
        list(runs.records("toy", TABLE, Benchmarks(folds=21), tmp_path))
