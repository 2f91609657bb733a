import pytest

from bagflow.cohort.external import read_external
from bagflow.cohort.sheet import read_sheet
from tests.cohort.cohorts import only_problem, write_sheet

CLINICAL = {"Y": ["normal", "tumour"], "days": [5, 7], "E": [1, 0], "Sex": ["Female", "Male"], "Site": "AB"}
TARGETS = {"t": "Y", "os": {"task": "survival", "time": "days", "event": "E"}}
OSLO = {"path": ["x.svs"], "patient_id": ["X"], "Y": ["Tumor"], "days": [9], "E": [1], "Sex": ["F"]}


@pytest.fixture
def external(study, tmp_path):
    def external(columns, **keys):
        sheet = write_sheet(tmp_path / "oslo" / "s.csv", {k: v for k, v in (OSLO | columns).items() if v})
        settings = study(
            CLINICAL, targets=TARGETS, covariates="Sex", external={"oslo": {"samples": sheet, **keys}}
        )
        return read_external(settings, "oslo", read_sheet(settings))

    return external


def test_it_is_read_in_the_studys_terms(external):
    reading = external({"days": None, "OS (years)": [2]}, headings={"days": "OS (years)"})
    assert reading.problems == []
    labelled, followed = reading.targets.values()
    assert (labelled.task.names, labelled.task.positive) == (("normal", "tumour"), "tumour")
    assert (labelled.samples[0].label, labelled.samples[0].clinical) == ("tumour", {"Sex": "Female"})
    assert (followed.task.unit, followed.samples[0].time) == ("days", 730.5)


def test_a_target_that_it_lacks_is_only_predicted(external):
    reading = external({"Y": None})
    assert reading.problems == []
    assert [cohort.samples[0].has_outcome for cohort in reading.targets.values()] == [False, True]
    assert "predicted but not scored" in reading.target_notes["t"][0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"patient_id": ["p-01"]}, "in the study too"),
        ({"path": ["../P1.svs"]}, "in the study too"),
        ({"Y": ["adenoma"]}, "the study's classes are `normal` and `tumour`"),
        ({"Sex": None}, "No column is headed `Sex`"),
        ({"Sex": ["1"]}, "where the study has `Female` and `Male`"),
    ],
)
def test_what_would_spoil_the_test_stops_the_run(external, columns, message):
    problem = only_problem(external(columns))
    assert problem.startswith("External cohort `oslo`. ")
    assert message in problem


def test_separate_ids_excuse_a_shared_id_but_not_a_shared_file(external):
    assert external({"patient_id": ["P1"]}, separate_ids=True).problems == []
    assert external({"path": ["../P1.svs"]}, separate_ids=True).problems


def test_a_site_of_the_studys_own_tables_can_be_external(study, tmp_path):
    cohorts = {"b": {"samples": tmp_path / "slides.csv", "where": {"Site": "B"}}}
    settings = study(CLINICAL, targets={"os": TARGETS["os"]}, without={"Site": "B"}, external=cohorts)
    reading = read_external(settings, "b", read_sheet(settings))
    assert reading.problems == []
    assert [(sample.patient_id, sample.time) for sample in reading.targets["os"].samples] == [("P1", 7)]


def test_its_split_column_means_nothing(external):
    assert external({"split": ["external"]}).problems == []
