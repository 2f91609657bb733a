"""Joining the clinical table, keeping rows, and reading covariates and subgroups."""

import pandas as pd
import pytest
from pydantic import ValidationError

from bagflow.cohort.settings import SheetSettings
from bagflow.cohort.sheet import read_sheet
from tests.cohort.cohorts import column, only_problem, outcomes, write_sheet, write_table

SLIDES = [
    "TCGA-AA-0001-01Z-00-DX1.a1.svs",
    "TCGA-AA-0001-01Z-00-DX2.b2.svs",
    "TCGA-AA-0002-01Z-00-DX1.c3.svs",
]


def test_everyone_is_accounted_for(study):
    clinical = {
        "patient_id": ["p0", "P 1", "P2", "P3", "X1", "X2"],
        "Y": ["a", "b", "[Not Available]", *"aab"],
    }
    reading = read_sheet(study(clinical, {"Kind": [*"rrrbrb"]}, targets={"t": "Y"}, without={"Kind": "b"}))
    assert outcomes(reading) == ["a", "b", None, None]
    flow = reading.targets["t"].flow
    assert (flow.listed, flow.dropped, flow.unmatched, flow.without_outcome, flow.eligible) == (6, 1, 2, 1, 2)
    assert flow.without_samples == 2
    assert "2 patients have no row in clinical.csv: `P4` and `P5`." in reading.notes
    assert "2 patients have a row in clinical.csv, but no sample: `X1` and `X2`." in reading.notes


def test_our_own_columns_may_come_from_the_clinical_table(study):
    reading = read_sheet(
        study({"Diagnosis": ["normal", "tumour"], "Site": "AB"}, columns={"label": "Diagnosis"})
    )
    assert (column(reading, "label"), column(reading, "site")) == (["normal", "tumour"], ["A", "B"])


def test_a_row_that_is_dropped_needs_no_file(study, tmp_path):
    settings = study({"label": "aba", "Site": ["Leeds", "oslo", "Rome"]}, where={"site": ["Leeds", "Oslo"]})
    (tmp_path / "P2.svs").unlink()
    assert column(read_sheet(settings), "sample_id") == ["P0", "P1"]


def test_a_blank_in_a_filter_stands_for_every_missing_value(study):
    reading = read_sheet(study({"label": "aba", "Stage": ["", "I", "N/A"]}, without={"Stage": None}))
    assert column(reading, "sample_id") == ["P1"]


@pytest.mark.parametrize(
    ("clinical", "sheet", "settings", "message"),
    [
        ({"label": "ab", "Site": "AB"}, {}, {"without": {"Site": "C"}}, "`Site` holds `A` and `B`"),
        ({"label": "ab", "Site": ["05", "22"]}, {}, {"where": {"Site": 5}}, "in quotes"),
        ({"label": "ab", "Site": "AB"}, {}, {"where": {"Sight": "A"}}, "Is it `Site`?"),
        ({"label": "ab", "patient_id": ["X", "Y"]}, {}, {}, "No patient of the sheet"),
        ({"label": "ab", "patient_id": ["P0", "P01"]}, {}, {}, "`P1` / `P01`"),
        (
            {"label": "ab", "patient_id": ["P0", "P0"]},
            {},
            {},
            "Rows 2 and 3 of clinical.csv: the rows of `P0`",
        ),
        ({"label": "ab"}, {"label": "aa"}, {}, "both have `label`, and disagree"),
        ({"label": "ab", "MRN": ["77", "77"]}, {}, {}, "by `MRN` these are one patient"),
        ({"label": "ab", "patient_id": ["P0", "1.23457E+11"]}, {}, {}, "rounded"),
        ({"label": "ab", "MRN": ["P1", "P0"]}, {}, {}, "not clear which column"),
    ],
)
def test_doubt_about_a_join_or_a_filter_stops_the_run(study, clinical, sheet, settings, message):
    assert message in only_problem(read_sheet(study(clinical, sheet, **settings)))


def test_a_patients_repeated_rows_may_differ_in_what_is_not_used(study):
    clinical = {"patient_id": ["P0", "P0", "P1"], "label": ["'--", "a", "b"], "therapy": "xyz"}
    assert column(read_sheet(study(clinical)), "label") == ["a", "b", None]


@pytest.mark.parametrize("form", ["TCGA-AA-000{}", "TCGA-AA-000{}-01", "tcga.aa.000{}"])
def test_tcga_barcodes_are_matched_to_file_names(tmp_path, form):
    ids = [form.format(n) for n in (1, 2)]
    clinical = write_table(tmp_path / "c.tsv", {"bcr_patient_barcode": ids, "label": "ab"}, "\t")
    sheet = write_sheet(tmp_path / "s.csv", {"path": SLIDES})
    reading = read_sheet(SheetSettings(samples=sheet, clinical=clinical))
    assert column(reading, "patient_id") == ["TCGA-AA-0001", "TCGA-AA-0001", "TCGA-AA-0002"]
    assert column(reading, "label") == ["a", "a", "b"]
    assert not reading.cohort.patients_assumed


def test_a_barcode_finds_its_file_and_a_patient_all_of_their_tumour_slides(read, tmp_path):
    files = [f"s/{name}" for name in (*SLIDES, "TCGA-AA-0002-11A-01-TS1.d4.svs")]
    by_slide = read("slide_id\nTCGA-AA-0001-01Z-00-DX2\nTCGA-AA-0002", files=files, slides=tmp_path / "s")
    assert [scan.path.name for scan in column(by_slide, "scan")] == SLIDES[1:]
    text = "PATIENT,label\nTCGA-AA-0001,a\nTCGA-AA-0002,b\nTCGA-AA-0003,b"
    by_patient = read(text, slides=tmp_path / "s")
    assert [scan.path.name for scan in column(by_patient, "scan")] == SLIDES
    assert column(by_patient, "label") == ["a", "a", "b"]
    assert by_patient.cohort.flow.without_samples == 1


def test_cbioportals_rows_of_headings_are_no_patients(study, tmp_path):
    settings = study(
        {"x": "ab"}, targets={"t": {"task": "survival", "time": "OS_MONTHS", "event": "OS_STATUS"}}
    )
    (tmp_path / "clinical.csv").write_text(
        "#Patient Identifier\tOverall Survival (Months)\tStatus\n#STRING\tNUMBER\tSTRING\n"
        "PATIENT_ID\tOS_MONTHS\tOS_STATUS\nP0\t3.5\t1:DECEASED\nP1\t40\t0:LIVING\n"
    )
    reading = read_sheet(settings)
    assert outcomes(reading) == [(3.5, True), (40, False)]
    assert (reading.targets["t"].task.unit, reading.cohort.flow.without_samples) == ("months", 0)


def test_covariates_are_numbers_or_categories_and_subgroups_are_groups(study):
    clinical = {
        "label": "abab",
        "Age": ["59", "60", "NA", "71,5"],
        "Sex": ["F", "female", "M", "Male"],
        "Stage": ["1", "2", "3a", "?"],
        "Ward": ["1", "2", "2", "1"],
    }
    covariates = ["Age", "Sex", "Stage", {"column": "Ward", "type": "category", "name": "Unit"}]
    reading = read_sheet(
        study(clinical, covariates=covariates, subgroups=["Sex", {"column": "Age", "cuts": 60}])
    )
    assert reading.cohort.covariates == ("Age", "Sex", "Stage", "Unit")
    assert reading.cohort.subgroups == ("Sex", "Age group")
    assert [list(values.values()) for values in column(reading, "clinical")] == [
        [59, "female", "1", "1", "under 60"],
        [60, "female", "2", "2", "60 and over"],
        [None, "Male", "3a", "2", None],
        [71.5, "Male", None, "1", "60 and over"],
    ]


def test_a_target_never_sees_its_own_column(study):
    targets = {"age": {"task": "regression", "column": "age"}, "sex": "Sex"}
    covariates = [{"column": "Age", "name": "Years"}, "Sex"]
    reading = read_sheet(
        study({"Age": [50, 60], "Sex": "FM"}, targets=targets, covariates=covariates, subgroups="Sex")
    )
    age, sex = reading.targets.values()
    assert (age.covariates, age.subgroups, age.samples[0].clinical) == (("Sex",), ("Sex",), {"Sex": "F"})
    assert (sex.covariates, sex.subgroups, sex.samples[0].clinical) == (("Years",), (), {"Years": 50})


@pytest.mark.parametrize(
    ("values", "setting", "message"),
    [
        ([*range(40, 69), ">89"], "covariates", "`>89` where a number is needed"),
        ([*range(40, 69), 999], "covariates", "a code for unknown"),
        (range(40, 70), "subgroups", "need cuts"),
        ([f"remark {n}" for n in range(30)], "covariates", "ids or free text"),
        (["NA"] * 30, "covariates", "not known for any patient"),
    ],
)
def test_a_variable_that_cannot_be_used_is_told_why(study, values, setting, message):
    assert message in only_problem(read_sheet(study({"label": "ab" * 15, "X": values}, **{setting: "X"})))


def test_a_covariate_that_gives_the_outcome_away_is_noted(study):
    events = [n % 3 == 0 for n in range(30)]
    clinical = {
        "days": range(100, 130),
        "event": events,
        "Status": ["dead" if event else "alive" for event in events],
        "Months": [days / 30 for days in range(100, 130)],
        "Sex": "FM" * 15,
    }
    targets = {"t": {"task": "survival", "time": "days", "event": "event"}}
    notes = read_sheet(study(clinical, targets=targets, covariates=["Status", "Months", "Sex"])).target_notes[
        "t"
    ]
    assert [note.split("`")[1] for note in notes if "determines" in note] == ["Status", "Months"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets": {"../up": "x"}}, "folder's name"),
        ({"external": {"a/b": "x.csv"}}, "folder's name"),
        ({"targets": {"os": "x", "OS": "y"}}, "one folder"),
        ({"targets": {"t": {"time": "x", "event": "y"}}}, "is for `task: survival`"),
        ({"targets": {"t": {"task": "survival", "time": "x"}}}, "needs `event`"),
        ({"targets": {"t": {"task": "ordinal", "column": "x"}}}, "lowest to highest"),
        ({"targets": {"t": {"colum": "x"}}}, "did you mean `column`"),
        ({"targets": {"t": "x"}, "positive": "a"}, "inside the target"),
        ({"patient_pattern": "("}, "not a regular expression"),
        ({"subgroups": {"Age": [60]}}, "sections such as"),
        ({"samples": "s.csv", "clinical": 2021}, "give one path"),
        ({"clinical": "x.csv"}, "name that as `samples`"),
    ],
)
def test_a_wrong_config_is_told_why(settings, message):
    with pytest.raises(ValidationError, match=message):
        SheetSettings(**settings)


def test_a_list_that_is_left_blank_is_empty():
    assert SheetSettings(covariates=None, lesion_classes=None, evaluation={"splits": None}) == SheetSettings()


def test_settings_survive_being_stored(study):
    settings = study(
        {"x": "a"},
        targets={"t": {"task": "ordinal", "column": "x", "classes": [2, 1]}},
        subgroups=["x"],
        patient_pattern=r"P\d+",
        external={"oslo": "oslo.csv"},
    )
    assert SheetSettings.model_validate_json(settings.model_dump_json()) == settings


def test_a_real_clinical_table_is_read_as_pandas_reads_it(data, tmp_path):
    path = data / "tcga" / "kirc-clinical.csv"
    table = pd.read_csv(path, index_col=0).sort_index()
    sheet = write_sheet(tmp_path / "s.csv", {"path": [f"{name}-01Z-00-DX1.pt" for name in table.index]})
    grades = ["G1", "G2", "G3", "G4"]
    targets = {
        "os": {
            "task": "survival",
            "time": ["death_days_to", "last_contact_days_to"],
            "event": "vital_status",
        },
        "grade": {"task": "ordinal", "column": "histological_grade", "classes": grades, "missing": "GX"},
    }
    reading = read_sheet(SheetSettings(samples=sheet, clinical=path, targets=targets))
    assert reading.problems == []
    followed = table[table["OS.time"] > 0]
    found = [(s.patient_id, s.time, s.event) for s in reading.targets["os"].samples if s.has_outcome]
    assert found == list(followed[["OS.time", "OS"]].itertuples(name=None))
    expected = [grade if grade in grades else None for grade in table["histological_grade"]]
    assert [sample.label for sample in reading.targets["grade"].samples] == expected
