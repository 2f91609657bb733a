"""Patients whom the sheet does not name."""

import random

import pytest

from bagflow.cohort.settings import SheetSettings
from bagflow.cohort.sheet import read_sheet
from tests.cohort.cohorts import column, only_problem, write_sheet

PATIENTS = [n // 3 for n in range(60)]
LABELS = [random.Random(patient).choice(["normal", "tumour"]) for patient in PATIENTS]
PLAIN = [f"slide_{n:03}" for n in random.Random(0).sample(range(60), 60)]


@pytest.fixture
def read_names(tmp_path):
    def read_names(names, labels=LABELS, columns=None, training=True, **settings):
        columns = {"path": [f"{name}.svs" for name in names], "label": labels} | (columns or {})
        return read_sheet(
            SheetSettings(samples=write_sheet(tmp_path / "s.csv", columns), **settings), training
        )

    return read_names


@pytest.mark.parametrize(
    "form",
    ["P{p:02}_slide{k}", "{p}-{k}", "S21-{p:04}{letter}", "HE_{n}_pt{p}", "P{p}/scan{n}", "C3L-{p:05}-2{k}"],
)
def test_names_that_group_a_label_stop_the_run(read_names, form):
    names = [form.format(p=p, k=n % 3, n=n, letter="ABC"[n % 3]) for n, p in enumerate(PATIENTS)]
    assert "add a `patient_id` column" in only_problem(read_names(names))
    assert read_names(names, training=False).problems == []


def test_each_remedy_that_the_message_names_works(read_names):
    names = [f"P{patient:02}_slide{n % 3}" for n, patient in enumerate(PATIENTS)]
    suggested, alone = only_problem(read_names(names)).split("'")[1::2]
    assert column(read_names(names, patient_pattern=suggested), "patient_id") == [name[:3] for name in names]
    assert column(read_names(names, patient_pattern=alone), "patient_id") == names


@pytest.mark.parametrize(
    ("heading", "form"), [("ID", "{}"), ("accession", "S20-{}"), ("Lab ref", "H{}/21"), ("Fall", "{}")]
)
def test_an_unused_column_that_groups_a_label_stops_the_run(read_names, heading, form):
    reading = read_names(PLAIN, columns={heading: [form.format(patient) for patient in PATIENTS]})
    assert f"columns: {{patient_id: {heading}}}" in only_problem(reading)


def test_the_files_names_count_where_the_samples_have_others(read_names):
    names = [f"P{patient:02}_slide{n % 3}" for n, patient in enumerate(PATIENTS)]
    assert "beyond chance" in only_problem(read_names(names, columns={"sample_id": PLAIN}))


def test_a_patient_column_that_copies_the_names_hides_nothing(read_names):
    names = [f"P{patient:02}_slide{n % 3}" for n, patient in enumerate(PATIENTS)]
    assert "beyond chance" in only_problem(read_names(names, columns={"case_id": names}))


def test_a_case_that_is_a_slides_barcode_is_no_patient(read_names):
    names = [f"TCGA-ZZ-000{n // 2}-01Z-00-DX{n % 2 + 1}" for n in range(4)]
    given = {"labels": "aabb", "columns": {"case_id": names}}
    assert "`TCGA-ZZ-0000` and `TCGA-ZZ-0001`" in only_problem(read_names(names, **given))
    assert len(set(column(read_names(names, **given, patient_pattern="TCGA-..-...."), "patient_id"))) == 2


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        ([f"{label}_{LABELS[:n].count(label):03}" for n, label in enumerate(LABELS)], {}),
        ([f"{label}/{n}" for n, label in enumerate(LABELS)], {}),
        ([f"TCGA-{patient:02}-{n:04}-01Z-00-DX1" for n, patient in enumerate(PATIENTS)], {}),
        (PLAIN, {"ID": range(60)}),
        (PLAIN, {"Subtype": [f"{label} {'abcde'[n % 5]}" for n, label in enumerate(LABELS)]}),
        (PLAIN, {"Ki67": [n % 10 + 50 * (label == "tumour") for n, label in enumerate(LABELS)]}),
        (
            PLAIN,
            {"Number of nodes": [n % 12 + 1 if label == "tumour" else 0 for n, label in enumerate(LABELS)]},
        ),
        (PLAIN, {"Scanned": [f"2021-03-{patient + 1:02}" for patient in PATIENTS]}),
    ],
)
def test_one_slide_a_patient_runs_and_says_so(read_names, names, columns):
    reading = read_names(names, columns=columns)
    assert reading.problems == []
    assert reading.cohort.patients_assumed
    assert any("each sample is taken for a patient" in note for note in reading.notes)


def test_groups_that_have_nothing_to_do_with_the_label_rarely_stop_a_run(read_names):
    names = [f"B{patient}_{n}" for n, patient in enumerate(PATIENTS[:24])]
    shuffles = [random.Random(seed).sample(["a", "b"] * 12, 24) for seed in range(100)]
    assert sum(bool(read_names(names, labels).problems) for labels in shuffles) <= 2
