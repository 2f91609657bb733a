import pytest

from bagflow.cohort.settings import SheetSettings
from bagflow.cohort.sheet import read_sheet
from tests.cohort.cohorts import write_sheet, write_table


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or a workbook as a sheet that lies beside a.svs to h.svs."""
    for name in "abcdefgh":
        (tmp_path / f"{name}.svs").touch()

    def read(content, files=(), **settings):
        for file in files:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).touch()
        sheet = tmp_path / "sheet"
        if isinstance(content, str | bytes):
            sheet.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            content.save(sheet)
        return read_sheet(SheetSettings(samples=sheet, **settings))

    return read


@pytest.fixture
def study(tmp_path):
    """Write a clinical table and a sheet with a slide for each of its rows, and return the settings."""

    def study(clinical, sheet=None, **settings):
        patients = [f"P{n}" for n in range(len(next(iter(clinical.values()))))]
        sheet = {"path": [f"{name}.svs" for name in patients], "patient_id": patients} | (sheet or {})
        write_table(tmp_path / "clinical.csv", {"patient_id": patients} | clinical)
        write_sheet(tmp_path / "slides.csv", sheet)
        return SheetSettings(
            **{"samples": tmp_path / "slides.csv", "clinical": tmp_path / "clinical.csv"} | settings
        )

    return study
