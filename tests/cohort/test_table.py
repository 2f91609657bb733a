"""The same sheet, however it was saved."""

import csv
import datetime
import io
import tracemalloc
import warnings
from zipfile import ZipFile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook
from openpyxl.styles import Font

from bagflow.cohort import table
from tests.cohort.cohorts import column, only_problem

CLEAN = "path,label,site,mpp\na.svs,normal,Zürich,0.25\nb.svs,tumour,Besançon,0.5\n"
GERMAN = CLEAN.replace(",", ";").replace("0.", "0,")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Study 7, by site; March\n\nlabel,see below\n" + CLEAN,
    "capitals": CLEAN.replace("path,label,site,mpp", "Path, LABEL ,Site,MPP"),
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "blank columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "header again": CLEAN.replace("b.svs", "path,label,site,mpp\nb.svs"),
    "comment": CLEAN + "# checked in May\n",
    "units": CLEAN.replace("0.25", "0.25 µm").replace("0.5", '"0,5 um/px"'),
    "invisible": CLEAN.replace("normal", "\u200bnormal\xa0"),
}


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize("form", [*SAVED, "xlsx"])
def test_every_form_gives_the_same_cohort(read, tmp_path, form):
    rows = [["Path", "Label", "Site", "MPP"], ["a.svs", "normal", "Zürich", 0.25], []]
    reading = read(SAVED.get(form) or workbook(["Title"], *rows, ["b.svs", "tumour", "Besançon", 0.5]))
    assert column(reading, "label") == ["normal", "tumour"]
    assert column(reading, "site") == ["Zürich", "Besançon"]
    assert [(scan.path, scan.mpp) for scan in column(reading, "scan")] == [
        (tmp_path / "a.svs", 0.25),
        (tmp_path / "b.svs", 0.5),
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.text("ab01 ,;|\"'.()éüßЖ病", min_size=1).filter(lambda text: text == text.strip()),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_id_comes_back_as_it_was_written(read, name, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["sample_id", "path"], [name, "a.svs"]])
    assert column(read(text.getvalue().encode(encoding)), "sample_id") == [name]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.sampled_from([b"", b"PK\x03\x04", b"path,label,mpp\n"]), st.binary(max_size=40))
def test_junk_is_reported_and_never_raises(read, start, junk):
    assert read(start + junk).problems


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("path,label\n", "no rows"),
        ("a.svs,tumour\nb.svs,normal\n", "Add a header row"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "Save it as CSV"),
        (b"PK\x03\x04 cut short", "damaged"),
        ('path,label,notes\na.svs,0,"open\nb.svs,1,\n', "Row 2: a quotation mark"),
        ("path,mpp\na.svs,0,25\n", "Row 2: there are more cells"),
        ("path,label,Label\na.svs,0,1\n", "several columns"),
    ],
)
def test_an_unreadable_sheet_is_told_why(read, content, message):
    assert any(message in problem for problem in read(content).problems)


def test_a_workbook_is_read_as_it_is_shown(read):
    book = workbook(["path", "patient_id", "label"], ["a.svs", 7, True], ["b.svs"], ["c.svs", 12.0, False])
    book.active["B2"].number_format = "000"
    book.active.merge_cells("B2:B3")
    book.active.merge_cells("C2:C3")
    book.active["XFD1048576"].font = Font(bold=True)
    reading = read(book)
    assert column(reading, "patient_id") == ["007", "007", "12"]
    assert column(reading, "label") == ["True", "True", "False"]


@pytest.mark.parametrize(
    ("value", "message"),
    [(datetime.datetime(2024, 3, 1), "a date"), (1234567890123456789, "rounded"), ("#REF!", "formula")],
)
def test_an_id_that_excel_has_changed_is_refused(read, value, message):
    assert message in only_problem(read(workbook(["path", "patient_id"], ["a.svs", value])))


def test_the_worksheet_that_lists_samples_is_found_but_never_guessed(read):
    book = workbook(["Column", "Meaning"], ["path", "Where the slide is"])
    for title in ("2023", "2024"):
        sheet = book.create_sheet(title)
        sheet.append(["path", "label"])
        sheet.append(["a.svs", title])
    assert "`2023` and `2024`" in only_problem(read(book))
    book["2023"].sheet_state = "hidden"
    assert column(read(book), "label") == ["2024"]


def test_limits(read, monkeypatch):
    plain, vast = io.BytesIO(), io.BytesIO()
    book = workbook(["path"], ["a.svs"])
    book.active["C1"] = "remark"
    book.active.merge_cells("C1:C2")
    book.save(plain)
    with ZipFile(plain) as source, ZipFile(vast, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"C1:C2", b"C1:XFD1048576"))
    assert "merged cells, the limit" in only_problem(read(vast.getvalue()))
    monkeypatch.setattr(table, "MAX_ROWS", 1)
    assert "limit" in only_problem(read(CLEAN))
    assert "limit" in only_problem(read(workbook(["path"], ["a.svs"], ["b.svs"])))
    monkeypatch.setattr(table, "MAX_MEGABYTES", 1e-5)
    assert "MB, the limit" in only_problem(read(CLEAN))


@pytest.mark.parametrize(
    "ending",
    [
        '</sheetData><hyperlinks><hyperlink ref="C1:Z1048576" location="A1"/></hyperlinks>',
        '</sheetData><mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells>',
        "".join(f'<row r="{n}"><c r="BXX{n}"><v>1</v></c></row>' for n in range(3, 5_000)) + "</sheetData>",
    ],
    ids=["hyperlink", "empty merge", "far column"],
)
def test_a_workbook_takes_memory_for_its_filled_cells_alone(read, ending):
    plain, vast = io.BytesIO(), io.BytesIO()
    workbook(["path"], ["a.svs"]).save(plain)
    with ZipFile(plain) as source, ZipFile(vast, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", ending.encode()))
    tracemalloc.start()
    reading = read(vast.getvalue())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert column(reading, "sample_id") == ["a"]
    assert peak < 20e6


def test_a_formula_that_was_never_calculated_is_not_a_blank(read):
    assert "no saved value" in only_problem(read(workbook(["path", "label"], ["a.svs", "=1+1"])))


def test_a_real_workbook_has_the_cells_that_openpyxl_finds(data):
    path = data / "sheets" / "liu.xlsx"
    with warnings.catch_warnings(action="ignore"):
        rows = list(load_workbook(path, read_only=True, data_only=True).worksheets[0].values)
    expected = [["" if value is None else str(value).strip() for value in row] for row in rows]
    assert [cells for _, cells in table.read_tables(path)[0].rows] == [row for row in expected if any(row)]
