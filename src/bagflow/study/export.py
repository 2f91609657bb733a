"""Write a study's features and labels in another tool's layout."""

from pathlib import Path

import pandas as pd

from bagflow.errors import InputError
from bagflow.features.export import WRITERS
from bagflow.features.store import Store
from bagflow.study.finished import claim, finished_study
from bagflow.utils.files import safe_name
from bagflow.utils.progress import Progress
from bagflow.utils.spreadsheets import write_csv
from bagflow.utils.wording import quoted

SHEET = "samples.csv"
TABLES = {
    "clam": {"labels.csv": {"patient_id": "case_id", "name": "slide_id", "label": "label"}},
    "trident": {},
    "stamp": {
        "clini.csv": {"patient_id": "PATIENT", "label": "label"},
        "slide.csv": {"patient_id": "PATIENT", "file": "FILENAME"},
    },
}
"""The tables that each tool reads, with its headings."""


def export(folder: Path, layout: str, out: Path) -> Path:
    """Returns a sheet of the files, from which bagflow reads them back."""
    study = finished_study(folder)
    if study.preprocessing.kind != "slide":
        raise InputError(f"{folder} is a study of CT volumes, and these layouts hold only slides' tiles.")
    claim(out, "export", [SHEET, *TABLES[layout], "patches", "h5_files", "pt_files", "*/*.h5", "*px_overlap"])
    progress, rows = Progress("Exporting", len(study.entries), "samples"), []
    for sample in study.cohort.samples:
        if item := study.entries.get(sample.sample_id):
            store, name = Store(item.features), safe_name(sample.sample_id)
            path = WRITERS[layout](store, name, out)
            own = sample.model_dump(include={"sample_id", "patient_id", "label", "split", "site"})
            own["mpp"] = store.attributes["mpp"]
            rows.append({"path": path.relative_to(out).as_posix(), **own, "name": name, "file": path.name})
            progress.advance()
    if not rows:
        raise InputError(f"No sample of {folder} gave features. Its samples.csv says why.")
    table = pd.DataFrame(rows)
    write_csv(table.drop(columns=["name", "file"]).dropna(axis=1, how="all"), out / SHEET)
    for file, headings in TABLES[layout].items():
        labelled = table.dropna(subset="label")[list(headings)].drop_duplicates()
        if file == "clini.csv" and (mixed := labelled["patient_id"].duplicated(keep=False)).any():
            left_out = quoted(labelled["patient_id"][mixed].unique())
            print(f"STAMP gives a patient one label, so {file} leaves out {left_out}.")
            labelled = labelled[~mixed]
        write_csv(labelled.rename(columns=headings), out / file)
    return out / SHEET
