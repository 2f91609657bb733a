"""Bringing typed cells to one spelling, in place, and finding those that cannot be trusted."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from bagflow.cohort.labels import label_key
from bagflow.cohort.rows import Issues, Row
from bagflow.cohort.settings import Column, SheetSettings
from bagflow.utils.spreadsheets import unguarded
from bagflow.utils.wording import quoted

Key = TypeVar("Key", bound=Hashable)

PLACEHOLDERS = {
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "?",
    "-",
    "–",
    "—",
    "unknown",
    "missing",
    "tbd",
}
ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_RETYPE = "Format the column as text, and type it again"
_MANGLED = {
    re.compile(r"\d([.,]\d+)?[Ee]\+[1-9]\d"): f"a long number that a spreadsheet has rounded. {_RETYPE}",
    re.compile(r"\d{4}-\d\d-\d\d 00:00:00"): f"a date, perhaps made by the spreadsheet. {_RETYPE}",
    re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)"): "a formula that failed. Mend it",
}
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_MPP = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d\d?)?)\s*(?:[µμu]m(?:/(?:px|pixel))?)?", re.IGNORECASE)


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    """Rows by key, less those whose key is empty."""
    groups = defaultdict(list)
    for row in rows:
        if value := key(row):
            groups[value].append(row)
    return groups


def values(rows: Iterable[Row], column: Column) -> list[str]:
    return sorted({row[column] for row in rows} - {""})


def tidy(rows: list[Row], settings: SheetSettings, issues: Issues) -> None:
    for row in rows:
        _tidy_text(row, issues)
    classes = {label_key(name) for name in (settings.negative, settings.positive) if name}
    if "+" in values(rows, "label"):
        classes.add("-")
        for row in rows:
            if row["label"] in ("–", "—", "\N{MINUS SIGN}"):
                row.cells["label"] = "-"
    for row in rows:
        for column in ("label", "split", "site", "mpp", "annotation", "roi", "series"):
            text = row[column].casefold()
            if text in PLACEHOLDERS and not (column == "label" and label_key(text) in classes):
                row.cells[column] = ""
        if row["label"][:1].isdigit() and label_key(row["label"]).isdecimal():
            row.cells["label"] = label_key(row["label"])
        _tidy_split(row, issues)
        _tidy_mpp(row, issues)
    _unify(rows, "label", label_key, "class", issues)
    _unify(rows, "site", id_key, "site", issues)
    _unify(rows, "patient_id", id_key, "patient", issues)


def id_key(text: str) -> str:
    """An id without its case and spacing. A gap between digits counts: `1 11` is not `11 1`."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    # pandas writes 12 as 12.0 in a column that has a blank.
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"^(\d+)\.0$", r"\1", text))


def _tidy_text(row: Row, issues: Issues) -> None:
    for column, text in row.cells.items():
        if not text.isascii():
            row.cells[column] = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()
        if text.startswith("'"):
            row.cells[column] = unguarded(row[column])
        if "\n" in text or "\r" in text:
            issues.problem([row], f"the {column} runs over several lines. Put one value in the cell.")
    for column in ("sample_id", "patient_id", "label", "series"):
        for pattern, fault in _MANGLED.items():
            if row[column] and pattern.fullmatch(row[column]):
                issues.problem([row], f"the {column} `{row[column]}` is {fault}.")


def _tidy_split(row: Row, issues: Issues) -> None:
    if text := row["split"]:
        row.cells["split"] = ROLES.get(text.casefold(), "")
        if not row["split"]:
            issues.problem([row], f"the split {quoted([text])} is unknown. Write train, val or test.")


def _tidy_mpp(row: Row, issues: Issues) -> None:
    if text := row["mpp"]:
        match = _MPP.fullmatch(unicodedata.normalize("NFKC", text)) if len(text) < 50 else None
        number = match[1].replace(",", ".") if match else "0"
        row.cells["mpp"] = number if float(number) else ""
        if not row["mpp"]:
            issues.problem(
                [row], f"the mpp {quoted([text])} is not a pixel size. Write µm per pixel, such as 0.25."
            )


def _unify(rows: list[Row], column: Column, key: Callable[[str], str], noun: str, issues: Issues) -> None:
    """Give rows that mean the same the commonest of their spellings."""
    for group in grouped(rows, lambda row: key(row[column])).values():
        counts = Counter(row[column] for row in group)
        if len(counts) > 1:
            usual = max(sorted(counts, reverse=True), key=counts.__getitem__)
            others = [row for row in group if row[column] != usual]
            issues.note(others, f"{quoted(values(others, column))} taken as the {noun} `{usual}`.")
            for row in others:
                row.cells[column] = usual
