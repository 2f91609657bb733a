"""On miniatures with the layouts in which the data set is distributed."""

from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml
from typer.testing import CliRunner

from bagflow.cli import app
from bagflow.cohort.folds import assign_folds
from bagflow.cohort.settings import SheetSettings
from bagflow.cohort.sheet import read_sheet
from bagflow.config import load_config
from bagflow.datasets.camelyon16 import write_sheet
from bagflow.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "config/examples"
LABELS = {f"{kind}_{n:03}": kind for kind in ("normal", "tumor") for n in (1, 2, 3, 10)}
LABELS |= {"test_001": "tumor", "test_003": "normal"}


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content or path.name)


def aws(folder):
    for name, kind in LABELS.items():
        for file in (f"images/{name}.tif", f"masks/{name}_mask.tif", f"background_tissue/{name}_tissue.tif"):
            put(folder / file)
        if kind == "tumor":
            put(folder / f"annotations/{name}.xml")
    rows = (f"{name}.tif,{kind},micro,{int(name[-1]) % 2}\n" for name, kind in LABELS.items())
    put(folder / "evaluation/reference.csv", "image,type,class,center\n" + "".join(rows))


def gigascience(folder):
    for name in (*LABELS, "normal_086", "test_049"):
        kind = name.split("_")[0]
        put(folder / ("testing/images" if kind == "test" else f"training/{kind}") / f"{name}.tif")
    put(folder / "testing/evaluation/masks/test_001.tif")
    put(folder / "testing/reference.csv", "Test_001,Tumor,IDC,Macro\r\nTest_003,Normal,DCIS,None\r\n")
    for part, prefix in (("training", "tumor"), ("testing", "test")):
        with ZipFile(folder / part / "lesion_annotations.zip", "w") as archive:
            for name in (name for name in LABELS if name.startswith(prefix) and LABELS[name] == "tumor"):
                archive.writestr(f"{name}.xml", f"{name}.xml")


@pytest.mark.parametrize("layout", [aws, gigascience])
@pytest.mark.parametrize(
    ("example", "options", "tested"),
    [("camelyon16", [], 2), ("camelyon16-cv", ["--cross-validation", "--out", "camelyon16-cv.csv"], 10)],
)
def test_the_command_writes_the_sheet_that_the_example_reads(
    tmp_path, monkeypatch, layout, example, options, tested
):
    monkeypatch.chdir(tmp_path)
    layout(tmp_path / "CAMELYON16")
    result = CliRunner().invoke(app, ["camelyon16", "CAMELYON16", *options])
    assert "4 tumor_*.tif, where the whole data set has 111" in result.output
    config = load_config(yaml.safe_load((EXAMPLES / f"{example}.yaml").read_bytes()))
    reading = read_sheet(config)
    assert reading.problems == []
    samples = {sample.sample_id: sample for sample in reading.cohort.samples}
    assert {name: sample.label.replace("our", "or") for name, sample in samples.items()} == LABELS
    assert all("mask" not in str(sample.scan.path.relative_to(tmp_path)) for sample in samples.values())
    outlined = {sample.annotation.read_text() for sample in samples.values() if sample.annotation}
    assert outlined == {"tumor_001.xml", "tumor_002.xml", "tumor_003.xml", "test_001.xml"}
    assert samples["test_001"].site == ("centre 1" if layout is aws else None)
    assert Counter(assign_folds(reading.cohort, config.evaluation)["role"])["test"] == 3 * tested


def test_the_organisers_own_reference_labels_the_test_set(tmp_path, data):
    reference = (data / "sheets/camelyon16_test_reference.csv").read_text()
    put(tmp_path / "d/testing/reference.csv", reference)
    for number in range(1, 131):
        put(tmp_path / f"d/testing/images/test_{number:03}.tif")
    write_sheet(tmp_path / "d", tmp_path / "s.csv", official_split=False)
    labels = Counter(s.label for s in read_sheet(SheetSettings(samples=tmp_path / "s.csv")).cohort.samples)
    assert labels == {"normal": 80, "tumour": 49}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "testing/reference.csv").unlink(), "label of `test_001` and `test_003`"),
        (lambda folder: put(folder / "testing/lesion_annotations.zip"), "is damaged"),
        (lambda folder: put(folder / "copy/tumor_001.tif"), "are both `tumor_001`"),
        (lambda folder: [file.unlink() for file in list(folder.rglob("*.tif"))], "No slide"),
        (lambda folder: put(folder / "s.csv", "mine"), "exists already"),
    ],
)
def test_a_wrong_folder_is_told_why_and_nothing_is_overwritten(tmp_path, spoil, message):
    gigascience(tmp_path)
    spoil(tmp_path)
    sheet = tmp_path / "s.csv"
    with pytest.raises(InputError, match=message):
        write_sheet(tmp_path, sheet, official_split=True)
    assert not sheet.exists() or sheet.read_text() == "mine"
