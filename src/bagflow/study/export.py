"""Write a study's features and outcomes in another tool's layout."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bagflow.errors import InputError
from bagflow.features.export import WRITERS
from bagflow.features.store import Store
from bagflow.study.finished import finished_study
from bagflow.study.study import Study
from bagflow.utils.files import DRAFT, safe_name
from bagflow.utils.ownership import Recorder, SetAside, recorded, remove_recorded
from bagflow.utils.progress import Progress
from bagflow.utils.spreadsheets import read_csv, write_csv
from bagflow.utils.wording import quoted

log = logging.getLogger(__name__)

SHEET = "samples.csv"
JOURNAL = ".bagflow-export"
"""With `-<layout>`, it lists what was written. Version 0.1 left an empty file of this name instead."""
OUTCOMES = ["label", "time", "event"]
TABLES = {
    "clam": {"labels.csv": {"patient_id": "case_id", "name": "slide_id"}},
    "trident": {},
    "stamp": {
        "clini.csv": {"patient_id": "PATIENT"},
        "slide.csv": {"patient_id": "PATIENT", "file": "FILENAME"},
    },
}
"""The tables that each tool reads, with its headings. The outcome follows in all but slide.csv."""


def export(folder: Path, layout: str, out: Path) -> Path:
    """Export a finished study, and return a sheet from which bagflow reads the files back.

    An earlier export of this layout in `out` is replaced whole, once the new one is complete.
    """
    study = finished_study(folder)
    if study.preprocessing.kind == "volume":
        raise InputError(f"{folder} is a study of CT volumes, and these layouts hold only slides' tiles.")
    if not study.entries:
        raise InputError(f"No sample of {folder} gave features. Its samples.csv says why.")
    unlisted = _unlisted_export(out)
    ours = {*unlisted, *(path for name in TABLES for path in recorded(out, out / f"{JOURNAL}-{name}"))}
    if {path.resolve() for path in ours} & {entry.scan.path.resolve() for entry in study.entries.values()}:
        raise InputError(f"{out} holds the feature files that this study reads. Choose another --out.")
    _refuse_to_replace([out / name for name in (SHEET, *TABLES[layout])], ours, out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        drafts = TemporaryDirectory(prefix=DRAFT, dir=out)
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from error
    with drafts:
        _write(study, layout, draft := Path(drafts.name))
        _refuse_to_replace([out / f.relative_to(draft) for f in draft.rglob("*") if f.is_file()], ours, out)
        set_aside, journal = SetAside(out), out / f"{JOURNAL}-{layout}"
        set_aside.move(unlisted)
        (out / JOURNAL).unlink(missing_ok=True)
        remove_recorded(out, journal)
        Recorder(out, journal, set_aside).place(draft, out)
    return out / SHEET


def _write(study: Study, layout: str, out: Path) -> None:
    progress, rows = Progress("Exporting", len(study.entries), "samples"), []
    for sample in study.cohort.samples:
        if entry := study.entries.get(sample.sample_id):
            store, name = Store(entry.features), safe_name(sample.sample_id)
            path = WRITERS[layout](store, name, out)
            columns = sample.model_dump(include={"sample_id", "patient_id", *OUTCOMES, "split", "site"})
            columns["mpp"] = store.attributes["mpp"]
            rows.append(
                {"path": path.relative_to(out).as_posix(), **columns, "name": name, "file": path.name}
            )
            progress.advance()
    table = pd.DataFrame(rows).astype({"event": "Int64"}).dropna(axis=1, how="all")
    write_csv(table.drop(columns=["name", "file"]), out / SHEET)
    outcomes = [column for column in OUTCOMES if column in table]
    for file, headings in TABLES[layout].items():
        known = table.dropna(subset=outcomes)[[*headings, *(outcomes if file != "slide.csv" else ())]]
        known = known.drop_duplicates()
        if file == "clini.csv" and (mixed := known["patient_id"].duplicated(keep=False)).any():
            left_out = quoted(known["patient_id"][mixed].unique())
            log.warning(f"STAMP gives a patient one label, so {file} leaves out {left_out}.")
            known = known[~mixed]
        write_csv(known.rename(columns=headings), out / file)


def _refuse_to_replace(paths: list[Path], ours: set[Path], out: Path) -> None:
    if taken := sorted(
        path.relative_to(out).as_posix() for path in paths if path.exists() and path not in ours
    ):
        raise InputError(
            f"{out} already holds {quoted(taken)}, which would be replaced. Choose another --out."
        )


def _unlisted_export(out: Path) -> list[Path]:
    """Find the files of an export that has no journal, from its sheet."""
    if not ((out / JOURNAL).is_file() and (out / SHEET).is_file()):
        return []
    files = [out / name for name in (SHEET, *TABLES["clam"], *TABLES["stamp"])]
    for path in map(Path, read_csv(out / SHEET, ["path"])["path"]):
        if len(path.parts) > 1 and not path.is_absolute() and ".." not in path.parts:
            beside = ("patches/{}.h5", "patches/{}_patches.h5", "pt_files/{}.pt")
            files += [out / path, *(out / path.parents[1] / name.format(path.stem) for name in beside)]
    return [file for file in files if file.is_file()]
