"""Read a CSV, TSV or xlsx file as rows of text."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from bs4.dammit import UnicodeDammit

from bagflow.errors import InputError

MAX_MEGABYTES = 200
MAX_ROWS = 500_000
MAX_CELLS = 30_000_000
SEPARATORS = ",;\t|"
_START = 100_000
"""A file's separator occurs within this many characters."""


@dataclass(frozen=True)
class Table:
    rows: list[tuple[int, list[str]]]
    """Rows that hold something, each with the number that a spreadsheet shows beside it."""
    worksheet: str | None = None
    fault: str | None = None
    """Why the rows stop before the end of the file."""
    separator: str | None = None


def read_tables(path: Path, setting: str = "samples") -> list[Table]:
    """Return the tables that the file may mean: one for each visible worksheet, or for each separator.

    `setting` is the key of the config that named the file.
    """
    try:
        _refuse_large(path, path.stat().st_size)
        content = path.read_bytes()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"The sheet {path} cannot be opened: {error.strerror}. Check `{setting}`.") from None
    if content.startswith(b"PK\x03\x04"):
        return _worksheets(path, content)
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path.name} is neither text nor an xlsx workbook. Save it as CSV UTF-8 or xlsx.")
    return [_split(text, mark) for mark in SEPARATORS if mark == "," or mark in text[:_START]]


def _refuse_large(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_MEGABYTES * 1e6:
        raise InputError(
            f"{path.name} holds more than {MAX_MEGABYTES} MB, the limit for a sheet. "
            "Save just the rows and columns of this study as CSV."
        )


def size_fault(n_rows: int, n_cells: int) -> str | None:
    """Say why a table of this size is refused, if it is."""
    if n_rows <= MAX_ROWS and n_cells <= MAX_CELLS:
        return None
    return (
        f"The table is past the limit of {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. "
        "Keep just the rows and columns of this study."
    )


def _split(text: str, separator: str) -> Table:
    rows = []
    number = n_cells = 0
    fault = None
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        for number, cells in enumerate(reader, 1):
            if any(cells := list(map(str.strip, cells))):
                rows.append((number, cells))
                n_cells += len(cells)
            # Excel may pad a table with empty rows, down to its last.
            if fault := size_fault(max(len(rows), number // 10), n_cells):
                break
    except csv.Error:
        fault = f'Row {number + 1}: a quotation mark (") does not enclose a cell. Remove it.'
    return Table(rows, fault=fault, separator=separator)


def _worksheets(path: Path, content: bytes) -> list[Table]:
    from bagflow.cohort.workbook import DAMAGE, read_worksheets

    try:
        with ZipFile(io.BytesIO(content)) as archive:
            _refuse_large(path, sum(member.file_size for member in archive.infolist()))
        return [_dense(title, rows) for title, rows in read_worksheets(content)]
    except InputError:
        raise
    except DAMAGE:
        raise InputError(f"{path.name} is damaged or not an xlsx workbook. Save it as xlsx or CSV.") from None


def _dense(title: str, rows: dict[int, dict[int, str]]) -> Table:
    """Lay out a worksheet's cells in rows. Empty columns are left out, so a cell far off costs nothing."""
    columns = sorted(set().union(*rows.values()))
    numbers = sorted(rows)
    if fault := size_fault(len(rows), len(rows) * len(columns)):
        numbers = numbers[:100]  # enough to tell by its header whether the worksheet matters
    return Table([(n, [rows[n].get(column, "") for column in columns]) for n in numbers], title, fault)
