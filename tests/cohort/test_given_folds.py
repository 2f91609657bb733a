"""Folds that were made elsewhere, and folds that several targets share."""

import random

import pytest

from bagflow.cohort.folds import assign_folds, fold_count, fold_problems, shared_folds
from bagflow.cohort.sheet import read_sheet
from bagflow.utils.spreadsheets import write_csv
from tests.cohort.cohorts import column, only_problem, write_table

LABELS = ["a", "b"] * 10
TARGETS = {
    "os": {"task": "survival", "time": "days", "event": "event"},
    "age": {"task": "regression", "column": "age"},
    "rare": "rare",
}


def folds_of(settings):
    reading = read_sheet(settings)
    assert reading.problems == []
    return assign_folds(reading.cohort, settings.evaluation)


def members(table, role="test"):
    return table[table.role == role].groupby(["repeat", "fold"]).patient_id.agg(set).to_dict()


def names(numbers):
    return {f"P{n}" for n in numbers}


def write_clam(path, test, val):
    train = [n for n in range(20) if n not in (*test, *val)]
    columns = {"train": train, "val": val, "test": test}
    padded = {
        role: [*(f"P{n}" for n in ids), *[""] * (len(train) - len(ids))] for role, ids in columns.items()
    }
    return write_table(path, {"": range(len(train))} | padded)


@pytest.fixture
def clinical():
    chance = random.Random(0)
    return {
        "days": [chance.randrange(1, 900) if n % 10 else "" for n in range(100)],
        "event": [int(chance.random() < 0.3) for _ in range(100)],
        "age": [chance.randrange(30, 90) if n % 7 else "" for n in range(100)],
        "rare": ["yes" if n % 10 == 3 else "no" for n in range(100)],
    }


@pytest.mark.parametrize("form", ["{}", "{}.0", "Fold {}"])
def test_a_fold_column_is_followed(study, form):
    settings = study({"label": LABELS}, {"fold": [form.format(n // 2 + 1) for n in range(20)]})
    assert fold_count(read_sheet(settings).cohort, settings.evaluation) == 10
    assert members(folds_of(settings)) == {(0, k): names([2 * k, 2 * k + 1]) for k in range(10)}


def test_a_column_of_roles_for_each_fold_is_followed(study):
    columns = {f"fold_{k}": ["test" if n // 10 == k else "train" for n in range(20)] for k in range(2)}
    assert members(folds_of(study({"label": LABELS}, columns))) == {
        (0, 0): names(range(10)),
        (0, 1): names(range(10, 20)),
    }


def test_correcting_a_label_moves_nobody_in_an_earlier_studys_folds(study, tmp_path):
    earlier = folds_of(study({"label": [*LABELS, ""]}, evaluation={"repeats": 2}))
    write_csv(earlier, tmp_path / "folds.csv")
    evaluation = {"repeats": 2, "splits": tmp_path / "folds.csv"}
    later = folds_of(study({"label": ["b", *LABELS[1:], "a"]}, evaluation=evaluation))
    assert later[later.patient_id != "P20"].reset_index(drop=True).equals(earlier)
    assert later[(later.patient_id == "P20") & (later.role == "test")].repeat.tolist() == [0, 1]


def test_clams_files_are_folds_or_if_they_overlap_repeats(study, tmp_path):
    for k in (0, 1):
        write_clam(tmp_path / "clam" / f"splits_{k}.csv", range(4 * k, 4 * k + 4), [18, 19])
    write_table(tmp_path / "clam" / "splits_0_descriptor.csv", {"train": [7], "val": [1], "test": [2]})
    table = folds_of(study({"label": LABELS}, evaluation={"splits": tmp_path / "clam"}))
    assert members(table) == {(0, 0): names(range(4)), (0, 1): names(range(4, 8))}
    assert members(table, "val")[0, 1] == names([18, 19])

    write_clam(tmp_path / "clam" / "splits_1.csv", range(2, 6), [18, 19])
    assert "repeats: 2" in only_problem(
        read_sheet(study({"label": LABELS}, evaluation={"splits": tmp_path / "clam"}))
    )
    table = folds_of(study({"label": LABELS}, evaluation={"splits": tmp_path / "clam", "repeats": 2}))
    assert members(table) == {(0, 0): names(range(4)), (1, 0): names(range(2, 6))}


def test_transmils_file_is_a_sheet(read, tmp_path):
    text = ",train,train_label,val,val_label,test,test_label\n0,a,0.0,c,1.0,d,0\n1,b,1.0,,,,\n"
    reading = read(text, slides=tmp_path)
    assert column(reading, "split") == ["train", "train", "val", "test"]
    assert column(reading, "label") == ["0", "1", "1", "0"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ({"fold": [0, 1, 1, 0], "patient_id": ["P0", "P0", "P2", "P3"]}, "`P0` on both sides"),
        ({"fold": [0, 1, -1, 0]}, "The folds are"),
        ({"fold": [0, 1, "test", 0]}, "The folds are"),
        ({"fold": [0.5, 1.2, 2.7, 0.1]}, "rename it"),
    ],
)
def test_folds_that_leak_or_are_none_stop_the_run(study, sheet, message):
    assert message in only_problem(read_sheet(study({"label": "aabb"}, sheet)))


def test_a_patient_without_a_fold_is_named(study):
    settings = study({"label": LABELS}, {"fold": ["", *(n % 3 for n in range(19))]})
    assert "No fold is given for `P0`" in fold_problems(read_sheet(settings).cohort, settings.evaluation)[0]


def test_targets_share_folds_that_are_balanced_for_each(study, clinical):
    settings = study(clinical, targets=TARGETS)
    targets = read_sheet(settings).targets
    shared = shared_folds(targets, settings.evaluation)
    assert sorted(shared[shared.role == "test"].patient_id) == sorted(names(range(100)))
    for cohort in targets.values():
        known = {sample.patient_id for sample in cohort.samples if sample.has_outcome}
        table = assign_folds(cohort, settings.evaluation, shared)
        assert members(table) == {fold: patients & known for fold, patients in members(shared).items()}
    events = {sample.patient_id for sample in targets["os"].samples if sample.event}
    for patients in members(shared).values():
        assert len(patients & names(range(3, 100, 10))) == 2
        assert abs(len(patients & events) - len(events) / 5) < 2


def test_adding_a_target_leaves_the_others_as_they_were(study, clinical):
    settings = study(clinical, targets={"os": TARGETS["os"]}, evaluation={"repeats": 2})
    evaluation, before = settings.evaluation, read_sheet(settings).targets
    after = read_sheet(study(clinical, targets=TARGETS)).targets
    assert after["os"] == before["os"]
    previous = shared_folds(before, evaluation)
    assert not shared_folds(after, evaluation).equals(previous)
    assert shared_folds(after, evaluation, previous).equals(previous)
    fewer = {name: cohort.subset(cohort.samples[1:]) for name, cohort in after.items()}
    assert shared_folds(fewer, evaluation, previous).equals(shared_folds(fewer, evaluation))


def test_folds_that_a_new_target_cannot_use_are_dealt_again(study, clinical):
    settings = study(clinical, targets={"os": TARGETS["os"]})
    previous = shared_folds(read_sheet(settings).targets, settings.evaluation)
    clinical["rare"] = ["yes" if f"P{n}" in members(previous)[0, 0] else "no" for n in range(100)]
    after = read_sheet(study(clinical, targets=TARGETS)).targets
    assert shared_folds(after, settings.evaluation, previous).equals(shared_folds(after, settings.evaluation))


def test_one_target_has_the_folds_of_the_same_label(study):
    labels = [*LABELS, "", ""]
    settings = study({"label": labels}, targets={"t": "label"})
    targets = read_sheet(settings).targets
    table = assign_folds(targets["t"], settings.evaluation, shared_folds(targets, settings.evaluation))
    assert table.equals(folds_of(study({"label": labels})))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (TARGETS["os"] | {"horizon": 890}, "followed past the horizon"),
        (TARGETS["os"] | {"horizon": 0.5}, "No event comes before"),
        ({"column": "rare", "sensitivity": 0.9}, "needs 9 `yes` patients"),
        ({"column": "age"}, "task: regression"),
    ],
)
def test_a_target_that_cannot_be_evaluated_is_told_why(study, clinical, target, message):
    settings = study(clinical, targets={"t": target})
    (problem,) = fold_problems(read_sheet(settings).targets["t"], settings.evaluation)
    assert message in problem


def test_a_rare_grade_is_in_the_training_of_every_fold(study):
    grade = {"task": "ordinal", "column": "Y", "classes": ["z", "a", "b"]}
    settings = study({"Y": [*LABELS, "z", "z"]}, targets={"t": grade})
    table = assign_folds(read_sheet(settings).targets["t"], settings.evaluation)
    assert [bool(patients & names([20, 21])) for patients in members(table, "train").values()] == [True] * 5
