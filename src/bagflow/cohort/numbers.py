"""Read a column of numbers as people type them, or say why it cannot be read."""

import re
import unicodedata
from dataclasses import dataclass
from math import isfinite

from bagflow.cohort.columns import Cells
from bagflow.cohort.dates import are_date_numbers
from bagflow.errors import InputError

_UNITS = {
    **dict.fromkeys(("d", "day", "days"), "days"),
    **dict.fromkeys(("wk", "wks", "week", "weeks"), "weeks"),
    **dict.fromkeys(("mo", "mos", "month", "months"), "months"),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), "years"),
}
_NUMBER = re.compile(
    r"(?P<digits>[-+]?[.,]?\d(?:[\d.,]|[ '’](?=\d{3}(?!\d)))*(?:e[-+]?\d+)?)"  # noqa: RUF001
    rf"(?P<unit> ?(?:%|[mcμ]m|[kmμn]?g|ml|{'|'.join(_UNITS)})| [^\W\d][\w/]*)?",
    re.IGNORECASE,
)
_WITH_MARK = {
    mark: re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:\{other}\d{{3}})+)(?:\{mark}\d*)?(?:e[-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_MISSING_CODE = re.compile(r"-9|-?9{2,}|-?9{2,}8")
MIN_VALUES_FOR_OUTLIER = 5


@dataclass(frozen=True)
class Numbers:
    by_text: dict[str, float]
    unit: str = ""
    """What follows every number, such as `%` or `days`."""


def is_number(text: str) -> bool:
    return (parts := _parts(text)) is not None and any(
        form.fullmatch(parts[0]) for form in _WITH_MARK.values()
    )


def read_numbers(cells: Cells, decimal: str | None) -> Numbers:
    """Read a column whose missing values are blank. Raises InputError rather than guess."""
    found = {text: _parts(text) for text in cells.values}
    parts = {text: pair for text, pair in found.items() if pair}
    readings = {
        mark: {
            text: value for text, (digits, _) in parts.items() if (value := _value(digits, mark)) is not None
        }
        for mark in decimal or _WITH_MARK
    }
    if unread := [text for text in found if not any(text in reading for reading in readings.values())]:
        cells.require_intact()
        raise cells.error(
            unread,
            f" where a number is needed{f' (`decimal` is `{decimal}`)' if decimal else ''}. "
            "Write one number, or list such values under `missing`.",
        )
    units = {unit: text for text, (_, unit) in parts.items()}
    if len(units) > 1:
        raise cells.error(list(units.values()), ", which may be in different units. Write them all in one.")
    numbers = _one_reading(cells, readings)
    if are_date_numbers(cells.heading, numbers.values()):
        raise InputError(
            f"`{cells.heading}` holds dates as numbers. A date can identify a patient and never reaches a "
            "result: use an age or an interval or, for survival, `start` and `end`."
        )
    _refuse_missing_codes(cells, numbers)
    return Numbers(numbers, next(iter(units), ""))


def _parts(text: str) -> tuple[str, str] | None:
    """Split a cell into its digits and marks, and its unit."""
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").removeprefix("'")
    if len(plain) > 60 or not (match := _NUMBER.fullmatch(plain)):
        return None
    unit = (match["unit"] or "").strip().lower()
    return re.sub(r"[ '’]", "", match["digits"].lower()), _UNITS.get(unit, unit)  # noqa: RUF001


def _value(digits: str, mark: str) -> float | None:
    if not _WITH_MARK[mark].fullmatch(digits):
        return None
    value = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    return value if isfinite(value) else None


def _one_reading(cells: Cells, readings: dict[str, dict[str, float]]) -> dict[str, float]:
    """Choose the decimal mark. One that fits the whole column decides what 1,234 means."""
    complete = [reading for reading in readings.values() if len(reading) == len(cells.values)]
    if not complete:
        point, comma = readings.values()
        examples = [min(point.keys() - comma.keys()), min(comma.keys() - point.keys())]
        raise cells.error(examples, ": both a point and a comma as the decimal mark. Use one.")
    first, last = complete[0], complete[-1]
    doubtful = [text for text in first if first[text] != last[text]]
    # Where every number has a point and three digits, and commas separate the cells, they are decimals.
    all_decimals = len(doubtful) == len(first) and "." in "".join(doubtful[:1]) and cells.separator != ";"
    if doubtful and not all_decimals:
        raise cells.error(
            doubtful,
            ", where the mark may set off decimals or thousands. Set `decimal` to "
            """the table's decimal mark, "." or ",", in quotes.""",
        )
    return first


def _refuse_missing_codes(cells: Cells, numbers: dict[str, float]) -> None:
    """Registries write 999 or -99 for an unknown number. It shows by lying far from all the others."""
    extremes = (min(numbers.values(), default=0), max(numbers.values(), default=0))
    for code in (value for value in extremes if _MISSING_CODE.fullmatch(f"{value:.10g}")):
        others = {value for value in numbers.values() if not _MISSING_CODE.fullmatch(f"{value:.10g}")}
        if len(others) >= MIN_VALUES_FOR_OUTLIER and (code > 3 * max(others) > 0 or code < 0 <= min(others)):
            texts = [text for text, value in numbers.items() if value == code]
            raise cells.error(texts, ", which looks like a code for unknown. List it under `missing`.")
