"""Find each row's files, and the rows that repeat another."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from bagflow.cohort.barcodes import is_normal_tissue, patient_in_name
from bagflow.cohort.cells import grouped, values
from bagflow.cohort.clinical import patient_key
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.formats import has_series
from bagflow.cohort.paths import Finder, default_id
from bagflow.cohort.patients import patient_by_pattern
from bagflow.cohort.rows import Issues, Row
from bagflow.cohort.settings import Column, SheetSettings
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

NO_FILE = "no file is named. Fill it in or, if this is a total or a remark, delete the row."


def rows_for_scans(patients: list[Row], finder: Finder, settings: SheetSettings, issues: Issues) -> list[Row]:
    """Turn a row for each patient into a row for each of their scans, which the files' names tell."""
    scans, normal = defaultdict(list), []
    for path in finder.scans():
        name, pattern = default_id(path), settings.patient_pattern
        patient = patient_by_pattern(pattern, name) if pattern else patient_in_name(name) or name
        if is_normal_tissue(name):
            normal.append(name)
        else:
            scans[patient_key(patient) if patient else ""].append(path)
    keys = [patient_key(row["patient_id"]) for row in patients]
    rows = [
        Row(row.number, row.cells | {"path": str(path)}, row.raw)
        for row, key in zip(patients, keys, strict=True)
        for path in (scans.get(key, ()) if key else ())
    ]
    if not rows:
        raise InputError(
            f"The sheet names patients, such as {quoted_cells([patients[0]['patient_id']])}, and no file in "
            f"{finder.slides} is named after one. Set `patient_pattern` to the part of a file's name that "
            "is the patient, or list the files in a sheet and name this table as `clinical`."
        )
    issues.notes.append("The sheet names no files, so each patient has every file that is named after them.")
    if unlisted := sorted(default_id(path) for key in scans.keys() - set(keys) for path in scans[key]):
        issues.notes.append(f"The sheet has no patient for the files {quoted(unlisted)}, which are left out.")
    if normal:
        issues.notes.append(f"By their barcodes, {quoted(normal)} are of normal tissue, and are left out.")
    return rows


def locate(rows: list[Row], finder: Finder, issues: Issues) -> list[Row]:
    """Make paths absolute and fill in sample ids. Return the rows whose files all exist."""

    def find(row: Row, column: Column, text: str, look: Callable[[str], Path]) -> Path | None:
        try:
            path = look(text)
        except InputError as error:
            issues.problem([row], str(error))
            return None
        if column != "path" and path.is_dir():
            issues.problem(
                [row],
                f"the {column} `{text}` is a folder. Name a file of outlines (GeoJSON, XML or NDPA) or a "
                "mask.",
            )
            return None
        row.cells[column] = str(path)
        return path

    if rows and not finder.slides and not values(rows, "path"):
        issues.problems.append(
            "The sheet gives no paths. Add a `path` column, or set `slides` to their folder in the config."
        )
        return []
    located = []
    for row in rows:
        if row["path"]:
            scan = find(row, "path", row["path"], finder.scan)
        elif finder.slides:
            scan = find(row, "path", row["sample_id"], finder.named)
        else:
            issues.problem([row], NO_FILE)
            scan = None
        if scan and not row["sample_id"]:
            row.cells["sample_id"] = default_id(scan)
        if scan and row["series"] and not has_series(scan):
            row.cells["series"] = ""  # or two copies of one scan would pass for two scans
        outlines = [
            find(row, column, row[column], finder.file) for column in ("annotation", "roi") if row[column]
        ]
        if scan and all(outlines):
            located.append(row)
    return located


def repeated_rows(rows: list[Row], located: list[Row], issues: Issues) -> set[Row]:
    """Return the rows that repeat an earlier row's scan or id."""

    def scan(row: Row) -> tuple[object, ...]:
        status = Path(row["path"]).stat()  # sees through links; some network drives give no inode
        return status.st_dev, status.st_ino or row["path"], row["roi"], row["series"]

    repeated: set[Row] = set()
    for same in grouped(located, scan).values():
        if len(same) > 1:
            names = quoted(sorted({Path(row["path"]).name for row in same}))
            issues.problem(same, f"the same file is listed again ({names}). Keep one row.")
            repeated.update(same[1:])
    # Ids name output files, and some disks do not tell capitals from small letters.
    others = [row for row in rows if row not in repeated]
    for same in grouped(others, lambda row: row["sample_id"].casefold()).values():
        if len(same) > 1:
            issues.problem(
                same, f"the id {quoted([same[0]['sample_id']])} is repeated. Give each its own `sample_id`."
            )
            repeated.update(same[1:])
    return repeated
