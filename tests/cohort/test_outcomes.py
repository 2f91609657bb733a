"""Classes, numbers, events and dates as people type them."""

import datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bagflow.cohort.dates import has_date, parse_date
from bagflow.cohort.sheet import read_sheet
from tests.cohort.cohorts import column, only_problem, outcomes

NUMBER = {"task": "regression", "column": "Y"}
DATES = {"task": "survival", "start": "From", "end": "To", "event": "E"}
DATE_FORMS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT00:00:00Z", "%d %B %Y", "%b %d, %Y", "%d%b%Y"]


@pytest.fixture
def target(study):
    return lambda columns, target, **more: read_sheet(study(columns, targets={"t": target}, **more))


def survival(**more):
    return {"task": "survival", "time": "T", "event": "E", "unit": "days"} | more


def test_classes_are_merged_and_the_positive_makes_the_other_negative(target):
    msi = {
        "column": "Y",
        "classes": {"MSS": ["MSS", "MSI-L"], "MSI": ["MSI-H"]},
        "positive": "MSI",
        "missing": "POLE",
    }
    reading = target({"Y": ["mss", "MSI-L", "MSI-H", "POLE", "NA"]}, msi, evaluation={"sensitivity": 0.9})
    assert outcomes(reading) == ["MSS", "MSS", "MSI", None, None]
    task = reading.targets["t"].task
    assert (task.names, task.negative, task.positive, task.sensitivity) == (("MSS", "MSI"), "MSS", "MSI", 0.9)


def test_grades_keep_the_order_of_the_config(target):
    reading = target(
        {"Y": ["10", "2.0", "unknown"]}, {"task": "ordinal", "column": "Y", "classes": ["unknown", 2, 10]}
    )
    assert outcomes(reading) == ["10", "2", "unknown"]
    assert reading.targets["t"].task.names == ("unknown", "2", "10")


@pytest.mark.parametrize(
    "word",
    ["[Not Available]", "[Discrepancy]", "[Not Evaluated]", "Not Reported", "'--", "not_applicable", "."],
)
def test_a_word_for_a_missing_label_is_no_class(read, word):
    assert column(read(f"path,label\na.svs,None\nb.svs,not tumour\nc.svs,{word}"), "label") == [
        "None",
        "not tumour",
        None,
    ]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["1.5", "-2", "1e3", "+4", ".5"], [1.5, -2, 1000, 4, 0.5]),
        (["1,5", "1,234", "\N{MINUS SIGN}2"], [1.5, 1.234, -2]),
        (["1,234", "2,345.5"], [1234, 2345.5]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1 234", "1'234", "12"], [1234, 1234, 12]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["45%", "7.5 %", "n/a"], [45, 7.5, None]),
        (["67 years", "70y"], [67, 70]),
    ],
)
def test_numbers_as_people_type_them(target, typed, meant):
    assert outcomes(target({"Y": typed}, NUMBER)) == meant


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60, deadline=None)
@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=2, max_size=4),
    st.integers(0, 3),
    st.sampled_from([",.", ".,", " ,"]),
)
def test_a_number_is_read_rightly_or_not_at_all(study, tmp_path, whole, decimals, marks):
    meant = [number / 10**decimals for number in whole]
    typed = [f"{number:,.{decimals}f}".translate(str.maketrans(",.", marks)) for number in meant]
    config = study({"Y": typed}, targets={"t": NUMBER})
    rows = "".join(f"P{n};{text}\n" for n, text in enumerate(typed))
    (tmp_path / "clinical.csv").write_text(f"patient_id;Y\n{rows}")
    reading = read_sheet(config)
    assert reading.problems or outcomes(reading) == meant
    assert outcomes(read_sheet(config.model_copy(update={"decimal": marks[1]}))) == meant


@pytest.mark.parametrize(
    ("events", "more"),
    [
        (["1", "0"], {}),
        (["1.0", "0.0"], {}),
        (["Yes", "N"], {}),
        (["Dead", "alive"], {}),
        (["1:Recurred/Progressed", "0:DiseaseFree"], {}),
        (["2", "1"], {"event_values": 2}),
        (["0", "1"], {"event_values": [0]}),
    ],
)
def test_event_codings(target, events, more):
    reading = target({"T": [5, 7, 9, 0], "E": [*events, "NA", events[0]]}, survival(**more))
    assert outcomes(reading) == [(5, True), (7, False), None, None]
    assert "2 patients: 1 with the event" in reading.target_notes["t"][-1]


def test_the_dead_and_the_living_may_have_a_column_each(target):
    columns = {"Death": [5, "", ""], "Seen": [3, 7, 4], "E": [1, 0, 1]}
    assert outcomes(target(columns, survival(time=["Death", "Seen"]))) == [(5, True), (7, False), None]


@pytest.mark.parametrize("form", [*DATE_FORMS, "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
def test_follow_up_between_dates(target, form):
    starts = [datetime.date(2019, 3, 4), datetime.date(2020, 1, 25)]
    columns = {
        "From": [day.strftime(form) for day in starts],
        "To": [(day + datetime.timedelta(366)).strftime(form) for day in starts],
        "E": [1, 0],
    }
    assert outcomes(target(columns, DATES)) == [(366, True), (366, False)]


@given(
    st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 1, 1)), st.sampled_from([*DATE_FORMS, "%d/%m/%Y"])
)
def test_any_date_is_read_and_is_recognised_within_text(day, form):
    assert parse_date(day.strftime(form), "dmy") == day
    assert has_date(f"died {day.strftime(form)} at home")


def test_the_config_settles_which_number_is_the_day(target):
    columns = {"From": ["01/02/2020"], "To": ["03/04/2020"], "E": [1]}
    assert "`date_order`" in only_problem(target(columns, DATES))
    assert outcomes(target(columns, DATES | {"date_order": "mdy"})) == [(62, True)]
    assert outcomes(target(columns | {"To": ["03/05/2020"]}, DATES | {"date_order": "dmy"})) == [(92, True)]


@pytest.mark.parametrize(
    ("columns", "spec", "message"),
    [
        (
            {"Y": ["a", "b", "c"]},
            {"column": "Y", "classes": ["a", "b"]},
            "Row 4 of clinical.csv: `Y` has `c`",
        ),
        ({"Y": ["a", "b"]}, {"column": "Y", "classes": ["a", "b", "c"]}, "No patient is of `c`"),
        ({"Y": ["a", "b"]}, {"column": "Y", "classes": {"x": ["a", "b"], "y": "b"}}, "under both"),
        ({"Y": ["a", "b"]}, {"column": "Y", "sensitivity": 0.9}, "Set `positive`"),
        ({"Y": ["<5", "7"]}, NUMBER, "`<5` where a number is needed"),
        ({"Y": ["10-20", "7"]}, NUMBER, "`10-20` where a number is needed"),
        ({"Y": ["1,234", "7"]}, NUMBER, "decimals or thousands"),
        ({"Y": ["1.234", "7"]}, NUMBER, "decimals or thousands"),
        ({"Y": ["1,5", "2.5"]}, NUMBER, "both a point and a comma"),
        ({"Y": ["45%", "0.5"]}, NUMBER, "different units"),
        ({"T": [5, 7], "E": [1, 2]}, survival(), "`2`, which may or may not mean an event"),
        ({"T": [5, 7], "E": ["1:LIVING", "0:LIVING"]}, survival(), "may or may not mean an event"),
        ({"T": [5, 7], "censorship": [1, 0]}, survival(event="censorship"), "may mean no event"),
        ({"T": [5, 7], "Alive": ["yes", "no"]}, survival(event="Alive"), "may mean no event"),
        ({"T": [5, 7], "E": [1, 0]}, survival(event_values="dead"), "never `dead`"),
        ({"T": [5, ""], "E": [1, 0]}, survival(), "No patient without the event has a time"),
        ({"T": [5, -7], "E": [1, 0]}, survival(), "Row 3 of clinical.csv: follow-up in `T` ends before"),
        ({"T": [45000, 45100], "E": [1, 0]}, survival(), "holds dates"),
        ({"T": [5, 7], "E": [1, 0]}, survival(unit=None), "Set `unit`"),
        ({"T": [500, 7], "E": [1, 0]}, survival(unit="years"), "Check `unit`"),
        ({"OS months": [5, 7], "E": [1, 0]}, survival(time="OS months"), "is in months"),
        (
            {"From": ["2020-01-02", "25/01/2020"], "To": ["2021-01-01"] * 2, "E": [1, 0]},
            DATES,
            "several ways",
        ),
        ({"From": ["2020-01"], "To": ["2021-01-01"], "E": [1]}, DATES, "not a whole date"),
    ],
)
def test_an_outcome_that_could_be_misread_stops_the_run(target, columns, spec, message):
    problem = only_problem(target(columns, spec))
    assert problem.startswith("Target `t`. ")
    assert message in problem


@pytest.mark.parametrize(
    "form", ["1961-07-2{}", "2{}/07/1961", "July 2{}, 1961", "born 2{}.7.1961", "1961072{}"]
)
@pytest.mark.parametrize(
    "settings",
    [
        {"covariates": "D"},
        {"subgroups": {"column": "D", "type": "category"}},
        {"where": {"D": "x"}},
        {"columns": {"label": "D"}},
        {"columns": {"split": "D"}},
        {"columns": {"fold": "D"}},
        {"columns": {"site": "D"}},
        {"targets": {"t": {"task": "regression", "column": "D"}}},
        {"targets": {"t": {"task": "ordinal", "column": "D", "classes": ["a", "b"]}}},
        {"targets": {"t": survival(time="D")}},
        {"targets": {"t": survival(event="D")}},
    ],
)
def test_no_date_reaches_a_cohort_or_a_message(study, form, settings):
    reading = read_sheet(
        study({"label": "ab", "T": [5, 7], "E": [1, 0], "D": [form.format(n) for n in (1, 2)]}, **settings)
    )
    assert reading.problems
    assert "1961" not in repr(reading)
