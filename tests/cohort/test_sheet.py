import csv
import subprocess
import sys
import unicodedata
from collections import defaultdict

import numpy as np
import pytest
import tifffile

from bagflow.cohort.settings import SheetSettings
from bagflow.cohort.sheet import read_sheet
from tests.cohort.cohorts import column, only_problem


def sheet(heading, *cells):
    return f"path,{heading}\n" + "".join(
        f"{name}.svs,{cell}\n" for name, cell in zip("abcdefgh", cells, strict=False)
    )


def test_ids_are_text(read):
    ids = ["007", "7", "1e5", "1.10", "1.1", "NA", "case 1,(a)'.v2"]
    assert column(read(sheet("sample_id", *(f'"{name}"' for name in ids))), "sample_id") == sorted(ids)
    reading = read(sheet("sample_id,patient_id", *(f'"{name}","{name}"' for name in ids if name != "7")))
    assert column(reading, "patient_id") == sorted(set(ids) - {"7"})


def test_the_default_id_loses_only_the_extension(read):
    paths = ["a.1.svs", "a.2.SVS", "ct.nii.gz", "x.ome.tif", "1.2.840.5"]
    reading = read("\n".join(["path", *paths]), files=[*paths[:-1], "1.2.840.5/IM1"])
    assert column(reading, "sample_id") == column(reading, "bag_id") == ["1.2.840.5", "a.1", "a.2", "ct", "x"]
    assert reading.notes == []


@pytest.mark.parametrize("typed", ["dé f/x y.svs", r"dé f\x y.svs", "./dé f/../dé f/x y.svs"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_paths_with_spaces_accents_and_backslashes(read, tmp_path, typed, form):
    stored = unicodedata.normalize(form, "dé f/x y.svs")
    assert column(read(f"path\n{typed}", files=[stored]), "scan")[0].path.samefile(tmp_path / stored)


def test_every_problem_is_listed_at_once_with_its_row(read, tmp_path):
    (tmp_path / "link.svs").symlink_to(tmp_path / "a.svs")
    reading = read(
        "path,label,patient_id,split,mpp,roi\n"
        "a.svs,0,p1,train,,\n"
        "b.svs,1,p1,test,,\n"
        "gone.svs,0,p2,train,,\n"
        "link.svs,0,p3,train,,\n"
        "site2/b.tiff,0,p4,train,,\n"
        "c.svs,0,p5,holdout,40x,\n"
        "d.svs,0,,train,,gone.xml\n"
        "C:\\slides\\e.svs,0,p6,train,,\n",
        files=["site2/b.tiff"],
    )
    expected = [
        "Row 7: the split `holdout`",
        "Row 7: the mpp `40x`",
        "Row 4: `gone.svs` is not found",
        "Row 8: `gone.xml` is not found",
        "Row 9: `C:\\slides\\e.svs` is a Windows path",
        "Rows 2 and 5: the same file",
        "Rows 3 and 6: the id `b` is repeated",
        "Row 8: the patient is blank",
        "Rows 2 and 3: patient `p1` is in `test` (1) and `train` (1)",
        "Rows 2 and 3: patient `p1` has the labels `0` (1) and `1` (1)",
    ]
    assert [found[: len(start)] for found, start in zip(reading.problems, expected, strict=True)] == expected
    assert [sample.sample_id for sample in reading.cohort.samples] == ["a", "b", "c"]


def test_a_missing_sheet_is_a_problem(tmp_path):
    assert "cannot be opened" in only_problem(read_sheet(SheetSettings(samples=tmp_path / "absent.csv")))


def test_one_slide_may_be_listed_once_for_each_region(read):
    reading = read("sample_id,path,roi\nleft,a.svs,l.xml\nright,a.svs,r.xml", files=["l.xml", "r.xml"])
    assert [scan.roi.name for scan in column(reading, "scan")] == ["l.xml", "r.xml"]


def test_a_patients_labels_may_differ_when_a_bag_is_a_sample(read):
    text = sheet("label,patient_id", "0,p", "1,p")
    assert "bag: sample" in only_problem(read(text))
    assert column(read(text, bag="sample"), "bag_id") == ["a", "b"]


def test_a_patient_typed_in_several_ways_is_one_patient(read):
    reading = read(sheet("Patient ID", "P01", "p01", "P 01", "P01", "12", "12.0", "12", "1 2"))
    assert column(reading, "bag_id") == ["P01"] * 4 + ["12"] * 3 + ["1 2"]
    assert reading.notes[0] == "Rows 3 and 4: `P 01` and `p01` taken as the patient `P01`."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sheet("patient_id", "P-01", "P_01"), "only in punctuation"),
        (sheet("patient_id", "0000100", "100"), "leading zeros"),
        (sheet("patient_id", "P1", "P01"), "leading zeros"),
        (sheet("patient_id", "unknown", "unknown"), "several unknown"),
        (sheet("patient_id", "1.23457E+11", "5"), "rounded"),
        (sheet("MRN", "1", "1"), "columns: {patient_id: MRN}"),
        (sheet("Patient No.", "1", "1"), "seems to name patients"),
        (sheet("patient_id", "1.23457e+11", "5"), "rounded"),
        (sheet("bcr_patient_barcode", "1", "1"), "seems to name patients"),
        (sheet("case_submitter_id", "1", "1"), "seems to name patients"),
        (sheet("Patient Study ID", "1", "1"), "seems to name patients"),
        (sheet("case_id,MRN", "S20-1,77", "S21-9,77"), "columns: {patient_id: MRN}"),
        (sheet("pateint_id", "1", "1"), "seems to name patients"),
        (sheet("label,sample_id", "0,TCGA-A2-A25A-01Z", "0,TCGA-A2-A25A-11A"), "Add a `patient_id`"),
    ],
)
def test_doubt_about_who_is_who_stops_the_run(read, text, message):
    assert message in only_problem(read(text))


def test_other_headings_are_mapped(read):
    text = "Scan,Diagnosis,MRN,label\na.svs,IDC,9,barcode 1"
    reading = read(text, columns={"path": "scan", "label": "Diagnosis", "patient_id": "MRN"})
    assert (column(reading, "label"), column(reading, "patient_id")) == (["IDC"], ["9"])
    assert reading.notes == ["Columns that are not used: `label`."]
    mistyped = read(text, columns={"path": "Scan", "label": "Diagnossis", "patient_id": "MRN"})
    assert "Is it `Diagnosis`?" in only_problem(mistyped)


def test_a_clam_sheet_finds_its_slides_in_a_folder(read, tmp_path):
    files = ["s/x.1.ndpi", "s/x.1.xml", "s/deep/y.mrxs", "s/deep/y/Slidedat.ini", "s/z.svs", "s/z.tif"]
    text = "case_id,slide_id,label\np,x.1,0\np,y,0\nq,z.svs,1\n"
    (tmp_path / "s").mkdir()
    (tmp_path / "s" / "loop").symlink_to(tmp_path / "s")
    reading = read(text, files=files, slides=tmp_path / "s")
    assert [scan.path for scan in column(reading, "scan")] == [tmp_path / files[i] for i in (0, 2, 4)]
    assert column(reading, "bag_id") == ["p", "p", "q"]
    assert "could be" in only_problem(read(text.replace("z.svs", "z"), slides=tmp_path / "s"))
    assert "set `slides`" in only_problem(read(text))
    assert "Correct `slides`" in only_problem(read(text, slides=tmp_path / "absent"))


def test_labels_typed_in_several_ways_are_one_class_and_blanks_are_none(read):
    reading = read(
        sheet("label", "Tumour", "tumor", "Tumour", "non-tumour", "Non tumour.", "non-tumour", "", "N/A")
    )
    assert column(reading, "label") == ["Tumour"] * 3 + ["non-tumour"] * 3 + [None] * 2
    assert reading.notes[-1].startswith("Rows 8 and 9: no label")


@pytest.mark.parametrize(
    ("labels", "given", "negative", "positive"),
    [
        (["0", "1"], {}, "0", "1"),
        (["no", "Yes"], {}, "no", "Yes"),
        (["normal", "adenoma"], {}, "normal", "adenoma"),
        (["-", "+"], {}, "-", "+"),
        (["ER-", "ER+"], {}, "ER-", "ER+"),
        (["non-responder", "Responder"], {}, "non-responder", "Responder"),
        (["primary", "metastasis"], {}, None, "metastasis"),
        (["non-neoplastic", "tumour"], {}, "non-neoplastic", "tumour"),
        (["IDC", "ILC"], {}, None, None),
        (["1", "2"], {}, None, None),
        (["benign", "normal"], {}, None, None),
        (["0", "1", "2"], {}, None, None),
        (["None", "Macro", "Micro"], {}, "None", None),
        (["ILC", "IDC"], {"positive": "idc"}, "ILC", "IDC"),
        (["MSS", "MSI"], {"negative": "MSS"}, "MSS", "MSI"),
        (["1", "0"], {"positive": 0}, "1", "0"),
        (["2", "0", "1"], {"negative": 2}, "2", None),
        (["Y", "N"], {"negative": True, "positive": False}, "Y", "N"),
    ],
)
def test_classes_do_not_depend_on_the_order_of_rows(read, labels, given, negative, positive):
    for order in (labels, labels[::-1]):
        reading = read(sheet("label", *order), **given)
        assert reading.problems == []
        assert reading.cohort.task.model_dump(include={"names", "negative", "positive"}) == {
            "names": tuple(labels),
            "negative": negative,
            "positive": positive,
        }


def test_whole_numbers_are_one_class_however_written(read):
    assert column(read(sheet("label", "1.0", "1", "0.0", "1E+00")), "label") == ["1", "1", "0", "1"]


@pytest.mark.parametrize(
    ("labels", "given", "message"),
    [
        ("01", {"positive": "tumour"}, "the labels are `0` and `1`"),
        ("01", {"positive": 1, "negative": 1}, "are both"),
        ("012", {"positive": 1}, "for two classes"),
    ],
)
def test_classes_in_the_config_must_fit_the_sheet(read, labels, given, message):
    assert message in only_problem(read(sheet("label", *labels), **given))


def test_reading_and_checking_import_nothing_heavy():
    code = "import sys, bagflow.cohort.sheet, bagflow.cohort.folds; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "openpyxl", "scipy", "sklearn"} & set(loaded)


@pytest.mark.parametrize("name", ["brca_hipt", "camelyon16", "camelyon17"])
def test_real_clam_sheets(data, tmp_path, name):
    path = data / "sheets" / f"acmil_{name}.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()))
    labels = defaultdict(set)
    for row in rows:
        (tmp_path / f"{row['slide_id']}.svs").touch()
        labels[row["case_id"]].add(row["label"])
    mixed = {patient for patient, own in labels.items() if len(own) > 1}
    by_patient = read_sheet(SheetSettings(samples=path, slides=tmp_path))
    assert {problem.split("`")[1] for problem in by_patient.problems} == mixed
    by_sample = read_sheet(SheetSettings(samples=path, slides=tmp_path, bag="sample"))
    found = zip(*(column(by_sample, name) for name in ("sample_id", "patient_id", "label")), strict=True)
    assert list(found) == sorted((row["slide_id"], row["case_id"], row["label"]) for row in rows)


def test_a_real_sheet_without_a_header_asks_for_one(data):
    reading = read_sheet(SheetSettings(samples=data / "sheets" / "camelyon16_test_reference.csv"))
    assert "Add a header row" in only_problem(reading)


def test_a_real_clinical_workbook(data, tmp_path):
    import pandas as pd

    path, barcode = data / "sheets" / "liu.xlsx", "TCGA Participant Barcode"
    expected = pd.read_excel(path).sort_values(barcode)
    for name in expected[barcode]:
        (tmp_path / f"{name}.svs").touch()
    columns = {"sample_id": barcode, "patient_id": barcode, "label": "MSI Status"}
    reading = read_sheet(SheetSettings(samples=path, slides=tmp_path, columns=columns))
    assert column(reading, "patient_id") == list(expected[barcode])
    assert [label or "" for label in column(reading, "label")] == list(expected["MSI Status"].fillna(""))


def test_a_series_that_the_format_ignores_does_not_make_two_scans_of_one(read):
    assert "listed again" in only_problem(read("path,sample_id,series\na.svs,x,2019\na.svs,y,2021"))


@pytest.mark.parametrize("ome", [False, True])
def test_only_an_ome_tiff_has_series(read, tmp_path, ome):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8, 3), np.uint8), ome=ome)
    assert bool(read("path,sample_id,series\na.tif,x,0\na.tif,y,1").problems) != ome


def test_a_hospital_is_no_patient(read):
    assert read(sheet("case_id,Hospital name", "1,North", "2,North")).problems == []


def test_labels_come_back_as_they_were_meant(read):
    assert column(read(sheet("label", "'+ve", "'-ve")), "label") == ["+ve", "-ve"]
    assert column(read(sheet("label", "+", "\N{EN DASH}")), "label") == ["+", "-"]


def test_a_zarr_folder_is_one_scan(read, tmp_path):
    files = ["s/x.ome.zarr/.zgroup", "s/x.ome.zarr/0/.zarray", "s/0/IM1"]
    reading = read("slide_id\nx\n0", files=files, slides=tmp_path / "s")
    assert [scan.path for scan in column(reading, "scan")] == [tmp_path / "s/0", tmp_path / "s/x.ome.zarr"]
    assert column(read("path\ns/x.ome.zarr"), "sample_id") == ["x"]
