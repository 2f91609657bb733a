"""From a sheet to a cohort, with every problem listed at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bagflow.cohort.cells import grouped, tidy, values
from bagflow.cohort.formats import has_series
from bagflow.cohort.labels import order_classes
from bagflow.cohort.paths import Finder, default_id
from bagflow.cohort.patients import check_patients
from bagflow.cohort.rows import Issues, Row, at_rows, read_rows
from bagflow.cohort.sample import Cohort, Sample
from bagflow.cohort.settings import Column, SheetSettings
from bagflow.errors import InputError
from bagflow.tasks.classification import Classification
from bagflow.utils.wording import quoted

_NO_FILE = "no file is named. Fill it in or, if this is a total or a remark, delete the row."


@dataclass(frozen=True)
class ParsedSheet:
    cohort: Cohort
    """The rows that have their files and an id of their own. To be run only if there are no problems."""
    problems: list[str]
    notes: list[str]
    targets: dict[str, Cohort] = field(default_factory=dict)
    """With `targets`: the same samples for each, with its outcome and task. `cohort` then has no outcome."""


def read_sheet(settings: SheetSettings, training: bool = True) -> ParsedSheet:
    """Read the sheet and list its problems, without raising. Config paths start at the working directory."""
    issues = Issues()
    try:
        cohort = _read_cohort(settings, issues)
    except InputError as error:
        issues.problems += error.problems
        cohort = Cohort(samples=(), task=Classification(names=()))
    return ParsedSheet(cohort, issues.problems, issues.notes + (issues.training_notes if training else []))


def _read_cohort(settings: SheetSettings, issues: Issues) -> Cohort:
    if settings.samples is None:
        raise InputError("There is no sheet. Name one in the config as `samples`.")
    sheet = settings.samples.expanduser()
    rows = read_rows(sheet, settings.columns, issues)
    tidy(rows, settings, issues)
    for row in rows:
        if not (row["path"] or row["sample_id"]):
            issues.problem([row], _NO_FILE)
    rows = [row for row in rows if row["path"] or row["sample_id"]]
    located = _locate(rows, Finder(sheet, settings.slides), issues)
    repeated = _repeated(rows, located, issues)
    check_patients(rows, settings, issues)
    labels = values(rows, "label")
    if labels and (unlabelled := [row for row in rows if not row["label"]]):
        issues.training_notes.append(f"{at_rows(unlabelled)}no label, so neither trained on nor tested.")
    samples = [_sample(row, settings) for row in located if row.number not in repeated]
    return Cohort(
        samples=tuple(sorted(samples, key=lambda sample: sample.sample_id)),
        task=order_classes(labels, settings, issues),
    )


def _locate(rows: list[Row], finder: Finder, issues: Issues) -> list[Row]:
    """Make paths absolute and fill in sample ids. Returns the rows whose files all exist."""

    def find(row: Row, column: Column, text: str, look: Callable[[str], Path]) -> bool:
        try:
            path = look(text)
        except InputError as error:
            issues.problem([row], str(error))
            return False
        if column != "path" and path.is_dir():
            issues.problem([row], f"the {column} `{text}` is a folder. Name a GeoJSON or XML file.")
            return False
        row.cells[column] = str(path)
        return True

    if finder.slides and not finder.slides.is_dir():
        issues.problems.append(f"The folder {finder.slides} is not found. Correct `slides` in the config.")
        return []
    if rows and not finder.slides and not values(rows, "path"):
        issues.problems.append(
            "The sheet gives no paths. Add a `path` column, or set `slides` to their folder in the config."
        )
        return []
    located = []
    for row in rows:
        if row["path"]:
            found = find(row, "path", row["path"], finder.scan)
        elif finder.slides:
            found = find(row, "path", row["sample_id"], finder.named)
        else:
            issues.problem([row], _NO_FILE)
            found = False
        if found and not row["sample_id"]:
            row.cells["sample_id"] = default_id(Path(row["path"]))
        if row["series"] and not has_series(Path(row["path"])):
            row.cells["series"] = ""  # or two copies of one scan would pass for two scans
        for column in ("annotation", "roi"):
            if row[column]:
                found &= find(row, column, row[column], finder.file)
        if found:
            located.append(row)
    return located


def _repeated(rows: list[Row], located: list[Row], issues: Issues) -> set[int]:
    """The numbers of the rows that repeat an earlier row's scan or id."""

    def scan(row: Row) -> tuple[object, ...]:
        status = Path(row["path"]).stat()  # sees through links; some network drives give no inode
        return status.st_dev, status.st_ino or row["path"], row["roi"], row["series"]

    repeated: set[int] = set()
    for same in grouped(located, scan).values():
        if len(same) > 1:
            names = quoted(sorted({Path(row["path"]).name for row in same}))
            issues.problem(same, f"the same file is listed again ({names}). Keep one row.")
            repeated.update(row.number for row in same[1:])
    # Ids name output files, and some disks do not tell capitals from small letters.
    others = [row for row in rows if row.number not in repeated]
    for same in grouped(others, lambda row: row["sample_id"].casefold()).values():
        if len(same) > 1:
            issues.problem(
                same, f"the id {quoted([same[0]['sample_id']])} is repeated. Give each its own `sample_id`."
            )
            repeated.update(row.number for row in same[1:])
    return repeated


def _sample(row: Row, settings: SheetSettings) -> Sample:
    patient = row["patient_id"] or row["sample_id"]
    return Sample.model_validate(
        {
            "sample_id": row["sample_id"],
            "patient_id": patient,
            "bag_id": patient if settings.bag == "patient" else row["sample_id"],
            "scan": _filled(row, "path", "mpp", "roi", "series"),
            **_filled(row, "label", "split", "site", "annotation"),
            "lesion_classes": settings.lesion_classes if row["annotation"] else (),
        }
    )


def _filled(row: Row, *columns: Column) -> dict[str, str]:
    return {column: row[column] for column in columns if row[column]}
