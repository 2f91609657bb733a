"""Finding the header in a table, and naming each row's cells by our columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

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
    "site": ("site",),
    "mpp": ("mpp",),
    "annotation": ("annotation", "annotations"),
    "roi": ("roi",),
    "series": ("series",),
}
"""What each column may be called; of several in one sheet, the earliest here is used."""
MAX_TITLE_ROWS = 50
_NAMES_A_PATIENT = re.compile(
    r"(.*(patient|subject|participant|donor|person|case)s?|pat|pt|medicalrecord|nhs)"
    r"(study|submitter|unique|research)?(id|identifier|no|nr|num|number|name|code|barcode)"
    r"|(tcga)?(patient|pat|pt|case|subject|participant|donor|person)s?|.*mrn|pid|submitterid"
    r"|hospital(no|nr|num|number)"
)


@dataclass
class Row:
    number: int
    cells: dict[Column, str]

    def __getitem__(self, column: Column) -> str:
        return self.cells.get(column, "")


@dataclass
class Issues:
    """What reading has turned up so far."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    training_notes: list[str] = field(default_factory=list)
    """Notes that mean nothing when the sheet is only predicted."""

    def problem(self, rows: Iterable[Row], text: str) -> None:
        self.problems.append(at_rows(rows) + text)

    def note(self, rows: Iterable[Row], text: str) -> None:
        self.notes.append(at_rows(rows) + text)


def at_rows(rows: Iterable[Row]) -> str:
    numbers = sorted(row.number for row in rows)
    return f"Row{'s' if len(numbers) > 1 else ''} {listed(numbers)}: "


@dataclass(frozen=True)
class _Header:
    table: Table
    position: int
    places: dict[Column, list[int]]

    @property
    def cells(self) -> list[str]:
        return self.table.rows[self.position][1]

    @property
    def known(self) -> int:
        """How many of the cells are headings of ours."""
        return len({first for first, *_ in self.places.values()})


def read_rows(path: Path, columns: Mapping[Column, str], issues: Issues) -> list[Row]:
    """The rows under the header. Raises InputError if there is no telling which they are."""
    header = _find_header(path, columns)
    _check_headings(header, columns, issues)
    keys = [_key(cell) for cell in header.cells]
    rows = []
    for number, cells in header.table.rows[header.position + 1 :]:
        row = Row(number, {name: cells[at] for name, (at, *_) in header.places.items() if at < len(cells)})
        is_comment = cells[0].startswith("# ") and not any(cells[1:])
        repeats_header = all(_key(row[name]) == keys[at] for name, (at, *_) in header.places.items())
        if is_comment or repeats_header or not any(row.cells.values()):
            continue
        if header.table.worksheet is None and any(cells[len(keys) :]):
            issues.problem(
                [row],
                "there are more cells than headings. Put quotes round a value that holds the separator.",
            )
        else:
            rows.append(row)
    if header.table.fault:
        raise InputError(header.table.fault)
    if not rows and not issues.problems:
        raise InputError(f"{path.name} has no rows under its header. Add one for each slide or volume.")
    return rows


def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading).casefold()


def _find_header(path: Path, columns: Mapping[Column, str]) -> _Header:
    wanted = {
        name: [_key(heading) for heading in ([columns[name]] if name in columns else headings)]
        for name, headings in HEADINGS.items()
    }
    tables = read_tables(path)
    found = []
    for table in tables:
        tops = table.rows[: MAX_TITLE_ROWS + 1]
        headers = [_Header(table, at, _places(cells, wanted)) for at, (_, cells) in enumerate(tops)]
        if usable := [header for header in headers if {"path", "sample_id"} & header.places.keys()]:
            found.append(max(usable, key=lambda header: header.known))
    if not found:
        widest = max((cells for table in tables for _, cells in table.rows[:5]), key=len, default=[])
        raise InputError(
            f"{path.name} has no header with {quoted([columns.get('path', 'path')])} or "
            f"{quoted([columns.get('sample_id', 'slide_id')])}: "
            + (f"it starts with {quoted(filter(None, widest))}. " if widest else "it is empty. ")
            + "Add a header row, or name your headings in the config, as in `columns: {path: File}`.",
            *([tables[0].fault] if tables and tables[0].fault else []),
        )
    # A worksheet that explains the columns may well have a cell that says `path`, but not a row of them.
    best = [header for header in found if header.known > 1] or found
    if len(best) > 1 and best[0].table.worksheet:
        names = quoted(str(header.table.worksheet) for header in best)
        raise InputError(
            f"Worksheets {names} of {path.name} all list samples. Join them, or hide all but one."
        )
    return max(best, key=lambda header: header.known)


def _places(cells: list[str], wanted: Mapping[Column, list[str]]) -> dict[Column, list[int]]:
    places: dict[str, list[int]] = {}
    for at, cell in enumerate(cells):
        places.setdefault(_key(cell), []).append(at)
    return {
        name: places[present[0]]
        for name, keys in wanted.items()
        if (present := [key for key in keys if key in places])
    }


def _check_headings(header: _Header, columns: Mapping[Column, str], issues: Issues) -> None:
    here = [Row(header.table.rows[header.position][0], {})]
    used = {at for places in header.places.values() for at in places}
    unused = [cell for at, cell in enumerate(header.cells) if cell and at not in used]
    for first, *others in header.places.values():
        if others:
            issues.problem(here, f"several columns are headed `{header.cells[first]}`. Rename all but one.")
    for name, heading in columns.items():
        if name not in header.places:
            nearest = get_close_matches(heading, header.cells, 1, 0)[0]
            issues.problem(here, f"no column is headed `{heading}`, as `columns` says. Is it `{nearest}`?")
    if "patient_id" not in columns:
        for heading in unused:
            key = _key(heading)
            named = _NAMES_A_PATIENT.fullmatch(key) or get_close_matches(key, ["patientid"], 1, 0.88)
            if named and ("patient_id" not in header.places or _joins_cases(header, heading)):
                issues.problem(
                    here,
                    f"`{heading}` seems to name patients, who must not be split between folds. Set "
                    f"`columns: {{patient_id: {heading}}}` in the config or, if it does not, rename it.",
                )
    if unused:
        issues.notes.append(f"Columns that are not used: {quoted(unused)}.")


def _joins_cases(header: _Header, heading: str) -> bool:
    """A case may be a patient, as in CLAM, or one of a patient's visits, as in a laboratory's records."""
    case, other = header.places["patient_id"][0], header.cells.index(heading)
    rows = (cells for _, cells in header.table.rows[header.position + 1 :] if len(cells) > max(case, other))
    pairs = {(cells[other], cells[case]) for cells in rows if cells[other] and cells[case]}
    return _key(header.cells[case]).startswith("case") and len(dict(pairs)) < len(pairs)
