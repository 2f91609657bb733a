"""Bring the cells of our own columns to one spelling, in place, and find those that cannot be trusted."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.missing import is_missing
from bagflow.cohort.rows import ROLES, Issues, Row
from bagflow.cohort.settings import Column
from bagflow.utils.spreadsheets import unguarded

Key = TypeVar("Key", bound=Hashable)

_RETYPE = "Format the column as text, and type it again"
_MANGLED = re.compile(
    r"(?P<rounded>\d([.,]\d+)?[Ee]\+[1-9]\d)|(?P<date>\d{4}-\d\d-\d\d 00:00:00)"
    r"|(?P<failed>#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!))|(?P<uncalculated>#UNCALCULATED!)"
)
_FAULTS = {
    "rounded": f"a long number that a spreadsheet has rounded. {_RETYPE}",
    "date": f"a date, perhaps made by the spreadsheet. {_RETYPE}",
    "failed": "a formula that failed. Mend it",
    "uncalculated": "a formula with no saved value. Open the workbook in a spreadsheet, and save it",
}
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_MPP = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d\d?)?)\s*(?:[µμu]m(?:/(?:px|pixel))?)?", re.IGNORECASE)


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    """Group rows by a key, leaving out those whose key is empty."""
    groups = defaultdict(list)
    for row in rows:
        if value := key(row):
            groups[value].append(row)
    return groups


def values(rows: Iterable[Row], column: Column) -> list[str]:
    return sorted({row[column] for row in rows} - {""})


def clean(text: str) -> str:
    """Return a cell without invisible characters, and without the quoting that keeps it text in Excel."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()
    if text.startswith('="') and text.endswith('"'):
        return text[2:-1]
    return unguarded(text) if text.startswith("'") else text


def spreadsheet_fault(text: str) -> str | None:
    """Say what a spreadsheet has made of a cell, if it has lost the value."""
    match = _MANGLED.fullmatch(text)
    return _FAULTS[str(match.lastgroup)] if match else None


def id_key(text: str) -> str:
    """Return an id without its case and spacing. A gap between digits counts: `1 11` is not `11 1`."""
    if text.isascii() and " " not in text and "\t" not in text and not text.endswith(".0"):
        return text.lower()
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    # pandas writes 12 as 12.0 in a column that has a blank.
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"^(\d+)\.0$", r"\1", text))


def lookalike_key(text: str) -> tuple[str, ...]:
    """Return an id without its case, punctuation and leading zeros."""
    parts = re.findall(r"\d+|[^\W\d_]+|[^\w\s.‐-―-]", id_key(text))  # noqa: RUF001
    return tuple([part.lstrip("0") for part in parts])


def commonest_spellings(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    """Map each text to the commonest of those that have its key."""
    counts = Counter(texts)
    usual: dict[str, str] = {}
    keys = {text: key(text) for text in counts}
    for text, count in counts.items():
        other = usual.setdefault(keys[text], text)
        if (count, text) > (counts[other], other):
            usual[keys[text]] = text
    return {text: usual[keys[text]] for text in counts}


def tidy(rows: list[Row], issues: Issues) -> None:
    """Check and normalise every column but the label, which is read as an outcome."""
    for row in rows:
        for column, text in row.cells.items():
            if "\n" in text or "\r" in text:
                issues.problem([row], f"the {column} runs over several lines. Put one value in the cell.")
            if column in ("sample_id", "patient_id", "series") and (fault := spreadsheet_fault(text)):
                issues.problem([row], f"the {column} {quoted_cells([text])} is {fault}.")
            if column not in ("path", "sample_id", "patient_id", "label") and is_missing(text):
                row.cells[column] = ""
        if not issues.training:
            row.cells["split"] = ""
        _tidy_split(row, issues)
        _tidy_mpp(row, issues)
    _unify(rows, "site", "site", issues)
    _unify(rows, "patient_id", "patient", issues)


def _tidy_split(row: Row, issues: Issues) -> None:
    if text := row["split"]:
        row.cells["split"] = ROLES.get(text.casefold(), "")
        if not row["split"]:
            issues.problem([row], f"the split {quoted_cells([text])} is unknown. Write train, val or test.")


def _tidy_mpp(row: Row, issues: Issues) -> None:
    if text := row["mpp"]:
        match = _MPP.fullmatch(unicodedata.normalize("NFKC", text)) if len(text) < 50 else None
        number = match[1].replace(",", ".") if match else "0"
        row.cells["mpp"] = number if float(number) else ""
        if not row["mpp"]:
            issues.problem(
                [row],
                f"the mpp {quoted_cells([text])} is not a pixel size. Write µm per pixel, such as 0.25.",
            )


def _unify(rows: list[Row], column: Column, noun: str, issues: Issues) -> None:
    """Give rows that mean the same the commonest of their spellings."""
    usual = commonest_spellings((row[column] for row in rows), id_key)
    unusual = [row for row in rows if usual[row[column]] != row[column]]
    for spelling, others in grouped(unusual, lambda row: usual[row[column]]).items():
        issues.note(others, f"{quoted_cells(values(others, column))} taken as the {noun} `{spelling}`.")
        for row in others:
            row.cells[column] = spelling
