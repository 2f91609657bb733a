"""Read the sheet's rows, and name each row's cells by our columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from bagflow.cohort.headers import MAX_TITLE_ROWS as MAX_TITLE_ROWS
from bagflow.cohort.headers import Header, find_header, heading_key, no_header
from bagflow.cohort.settings import Column
from bagflow.cohort.table import Table, read_tables
from bagflow.errors import InputError
from bagflow.utils.wording import listed, quoted

HEADINGS: dict[Column, tuple[str, ...]] = {
    "path": ("path", "file_path", "slide_path", "file", "file_name"),
    "label": ("label", "labels"),
    "sample_id": ("sample_id", "slide_id"),
    "patient_id": ("patient_id", "patient", "subject_id", "subject", "case_id", "case"),
    "split": ("split", "splits"),
    "fold": ("fold", "folds", "kfold", "cv_fold", "fold_id", "test_fold"),
    "site": ("site",),
    "mpp": ("mpp",),
    "annotation": ("annotation", "annotations"),
    "roi": ("roi",),
    "series": ("series",),
}
"""What each column may be called; of several in one sheet, the earliest here is used."""
ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
OVERFLOW = "there are more cells than headings. Put quotes round a value that holds the separator."


@dataclass(eq=False, slots=True)
class Row:
    number: int
    cells: dict[Column, str]
    raw: list[str] = field(default_factory=list)
    """Every cell, in the order of the header."""

    def __getitem__(self, column: Column) -> str:
        return self.cells.get(column, "")


@dataclass
class Issues:
    """What reading has turned up so far."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    target_notes: dict[str, list[str]] = field(default_factory=dict)
    training: bool = True
    """False when the sheet is only predicted, so that what matters only to training is not raised."""

    def problem(self, rows: Iterable[Row], text: str) -> None:
        self.problems.append(at_rows(row.number for row in rows) + text)

    def note(self, rows: Iterable[Row], text: str) -> None:
        self.notes.append(at_rows(row.number for row in rows) + text)

    def training_note(self, text: str) -> None:
        if self.training:
            self.notes.append(text)


def at_rows(numbers: Iterable[int], table: str | None = None) -> str:
    """Start a message about these rows of the sheet, or of another table."""
    ordered = sorted(set(numbers))
    return f"Row{'s' * (len(ordered) > 1)} {listed(ordered)}{f' of {table}' if table else ''}: "


@dataclass(frozen=True)
class Sheet:
    """The table that `samples` names."""

    header: Header
    places: dict[Column, int]
    """Where our columns stand."""
    rows: list[Row]
    is_split_file: bool = False
    """Whether it came with a column for each split, which leaves no place for a patient."""

    @property
    def lists_patients(self) -> bool:
        return not {"path", "sample_id"} & self.places.keys()


def read_rows(
    path: Path,
    columns: Mapping[Column, str],
    issues: Issues,
    patients: bool = False,
    optional: Collection[Column] = (),
) -> Sheet:
    """Read the rows under the header. Raises InputError if there is no telling which they are.

    With `patients`, a table that names patients and no files is accepted too. The `optional` columns may
    have our heading in place of the one that `columns` gives.
    """
    tables = read_tables(path)

    def header_with(*needed: Column) -> Header | None:
        def score(header: Header) -> int:
            places = _places(header, columns, optional)
            return len({first for first, *_ in places.values()}) if places.keys() & needed else 0

        return find_header(path, tables, score, "Join them, or hide all but one.")

    header = header_with("path", "sample_id") or (header_with("patient_id") if patients else None)
    is_split_file = False
    if header is None and (wide := find_header(path, tables, count_split_columns, "Hide all but one.")):
        header, columns, is_split_file = unstack_splits(wide), {}, True
    if header is None:
        raise no_header(
            path,
            tables,
            f"{quoted([columns.get('path', 'path')])} or {quoted([columns.get('sample_id', 'slide_id')])}",
            "Add a header row, or name your headings in the config, as in `columns: {path: File}`.",
        )
    found = _places(header, columns, optional)
    for first, *others in found.values():
        if others:
            issues.problems.append(
                f"Row {header.number}: several columns are headed `{header.cells[first]}`. Rename all but "
                "one."
            )
    places = {name: first for name, (first, *_) in found.items()}
    rows = _rows(header, places, issues)
    if not rows and not issues.problems:
        raise InputError(f"{path.name} has no rows under its header. Add one for each slide or volume.")
    return Sheet(header, places, rows, is_split_file)


def nearest_heading(heading: str, headings: Iterable[str]) -> str:
    """Return the heading that was most likely meant."""
    by_key = {heading_key(other): other for other in headings if other}
    wanted = heading_key(heading)
    longer = [key for key in by_key if wanted in key]
    close = get_close_matches(wanted, by_key, 1, 0.8) or sorted(longer, key=lambda key: key.index(wanted))
    return by_key[(close or get_close_matches(wanted, by_key, 1, 0))[0]]


def count_split_columns(header: Header) -> int:
    """Count the columns of a header like CLAM's `train, val, test`. Any other header has none."""
    roles = {ROLES[key] for key in header.keys if key in ROLES}
    return len(roles) if "train" in roles and len(roles) > 1 else 0


def unstack_splits(header: Header) -> Header:
    """Turn a column of ids for each split, perhaps with TransMIL's `train_label`, into a row for each id."""
    rows = [(header.number, ["sample_id", "label", "split"])]
    for at, key in enumerate(header.keys):
        if key in ROLES:
            labels = header.find(f"{key}_label")
            rows += [
                (number, [cells[at], cells[labels[0]] if labels else "", key])
                for number, cells in header.body()
                if cells[at]
            ]
    return Header(Table(rows), 0)


def headings_for(
    name: Column, columns: Mapping[Column, str], optional: Collection[Column]
) -> tuple[str, ...]:
    """Return what one of our columns may be headed, in order of preference."""
    if name not in columns:
        return HEADINGS[name]
    return (columns[name], *(HEADINGS[name] if name in optional else ()))


def _places(
    header: Header, columns: Mapping[Column, str], optional: Collection[Column]
) -> dict[Column, list[int]]:
    found = {name: header.find(*headings_for(name, columns, optional)) for name in HEADINGS}
    return {name: places for name, places in found.items() if places}


def _rows(header: Header, places: dict[Column, int], issues: Issues) -> list[Row]:
    rows = []
    for number, cells in header.body():
        row = Row(number, {name: cells[at] for name, at in places.items()}, cells)
        repeats_header = all(heading_key(cells[at]) == header.keys[at] for at in places.values())
        if repeats_header or not any(row.cells.values()):
            continue
        if header.overflows(cells):
            issues.problem([row], OVERFLOW)
        else:
            rows.append(row)
    return rows
