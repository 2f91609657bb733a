from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bagflow.cohort.folds import assign_folds, fold_problems
from bagflow.cohort.settings import Evaluation
from bagflow.errors import InputError
from tests.cohort.cohorts import cohort_of


def patients(*split, **counts):
    return [
        (f"{label}{''.join(split)}{n}", label, *split)
        for label, count in counts.items()
        for n in range(count)
    ]


@given(st.lists(st.integers(5, 30), min_size=2, max_size=4), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_a_stratified_partition(counts, folds, seed):
    sizes = dict(zip("abcd", counts, strict=False))
    rows = patients(**sizes)
    table = assign_folds(
        cohort_of([*rows, *rows[::3], ("unlabelled", None)]), Evaluation(folds=folds, repeats=2, seed=seed)
    )
    everyone = sorted(patient for patient, _ in rows)
    for _, repeat in table.groupby("repeat"):
        tested = repeat[repeat.role == "test"]
        assert sorted(tested.patient_id) == everyone
        assert tested.fold.value_counts().max() - tested.fold.value_counts().min() <= 1
        assert sorted(set(repeat.fold)) == list(range(folds))
        for _, fold in repeat.groupby("fold"):
            assert sorted(fold.patient_id) == everyone
            held = Counter(zip(fold.patient_id.str[0], fold.role, strict=True))
            for label, size in sizes.items():
                assert abs(held[label, "test"] - size / folds) < 1
                assert abs(held[label, "val"] - 0.2 * (size - held[label, "test"])) < 1
                assert min(held[label, "val"], held[label, "train"]) >= 1


@given(st.lists(st.sets(st.sampled_from("abc"), min_size=1), max_size=30), st.integers(0, 99))
def test_patients_with_several_labels_stay_whole_and_every_class_is_trained_on(mixed, seed):
    rows = [(f"p{n}", label) for n, own in enumerate([*mixed, *["abc"] * 5]) for label in sorted(own)]
    table = assign_folds(cohort_of(rows), Evaluation(seed=seed))
    assert sorted(table[table.role == "test"].patient_id) == sorted({patient for patient, _ in rows})
    for _, own in table.groupby(["fold", "role"]):
        assert {label for patient, label in rows if patient in set(own.patient_id)} == set("abc")


def test_only_the_seed_and_the_repeat_change_the_folds():
    rows = patients(a=20, b=10)
    table = assign_folds(cohort_of(rows), Evaluation(repeats=2))
    assert table.equals(assign_folds(cohort_of(rows[::-1]), Evaluation(repeats=2)))
    first, second = (list(own.role) for _, own in table.groupby("repeat"))
    assert first == list(assign_folds(cohort_of(rows), Evaluation()).role) != second
    assert list(assign_folds(cohort_of(rows), Evaluation(seed=1)).role) not in (first, second)


def test_a_full_split_column_is_followed():
    rows = patients("train", a=3, b=3) + patients("val", a=1) + patients("test", a=1, b=1)
    table = assign_folds(cohort_of(rows), Evaluation())
    assert table.to_numpy().tolist() == sorted([0, 0, patient, role] for patient, _, role in rows)


@given(st.lists(st.sampled_from("ab"), min_size=6, max_size=6))
def test_test_labels_do_not_choose_the_validation_patients(labels):
    def roles(labels):
        tested = [(f"t{n}", label, "test") for n, label in enumerate(labels)]
        return assign_folds(cohort_of(patients("train", a=10, b=10) + tested), Evaluation())

    assert roles(labels).equals(roles("aaabbb"))
    assert Counter(roles(labels).role) == {"train": 16, "val": 4, "test": 6}


@pytest.mark.parametrize(
    ("rows", "folds", "message"),
    [
        ([("p", None)], 5, "No sample has a label"),
        (patients(a=9), 5, "at least two classes"),
        (patients(a=9, b=3) * 2, 5, "`b` has 3 patients, too few for 5 folds"),
        (patients(normal=9, tumour=9, tumuor=1), 5, "a slip for `tumour`"),
        (patients(a=2, b=2), 2, "to choose the epoch"),
        (patients("train", a=5, b=5), 5, "is `test`"),
        (patients("train", a=5) + patients("test", a=2, b=2), 5, "No row of `b`"),
        (patients("train", a=5, b=5, B2=1) + patients("test", a=2), 5, "`B2` has 1 patient"),
        (patients("train", a=5, b=5) + patients("test", a=2) + patients(b=1), 5, "blank for `b0`"),
    ],
)
def test_a_cohort_that_cannot_be_evaluated_is_told_why(rows, folds, message):
    (problem,) = fold_problems(cohort_of(rows), Evaluation(folds=folds))
    assert message in problem
    with pytest.raises(InputError):
        assign_folds(cohort_of(rows), Evaluation(folds=folds))


@pytest.mark.parametrize(
    ("rare", "common"),
    [("MSI-L", "MSI-H"), ("Stage IIA", "Stage IIB"), ("atypical", "typical"), ("LumA", "LumB")],
)
def test_another_class_is_not_taken_for_a_slip(rare, common):
    (problem,) = fold_problems(cohort_of(patients(**{"x": 9, common: 9, rare: 2})), Evaluation())
    assert "slip" not in problem
