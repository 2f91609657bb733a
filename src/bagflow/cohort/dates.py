"""Read dates as people type them, and keep them out of messages: a date can identify a patient."""

import calendar
import re
from collections.abc import Collection, Iterable
from datetime import date, timedelta

from bagflow.utils.wording import MAX_LISTED, quoted

EXCEL_DAYS = range(20_000, 80_000)
"""Excel stores the dates from 1954 to 2119 as these numbers."""
_EXCEL_EPOCH = date(1899, 12, 30)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>(?:19|20)?\d\d)"
_YEAR_FIRST = r"(?P<year>(?:19|20)\d\d)"
_UNORDERED = rf"(?P<first>[0-3]?\d)(?P<mark>[-/.]) ?(?P<second>[0-3]?\d)(?P=mark) ?{_YEAR}"
_FORMS = (
    rf"{_YEAR_FIRST}(?:[-/.年] ?)(?P<month>[01]?\d)(?:[-/.月] ?)(?P<day>[0-3]?\d)日?",
    rf"{_YEAR_FIRST}(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)",
    rf"{_YEAR_FIRST}[-/ ]{_MONTH}[-/ ]{_DAY}",
    rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
    _UNORDERED,
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = r"(?:,?[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?)?"
_WHOLE = [re.compile(_WEEKDAY + form + _CLOCK, re.IGNORECASE) for form in _FORMS]
_PARTIAL = (rf"{_MONTH}[-/ ]{_YEAR}", rf"{_DAY}[- ]{_MONTH}", r"\d\d?\.? [^\W\d]{3,10}\.? (?:19|20)\d\d")
_WITHIN = re.compile(
    "|".join(
        r"(?<![^\W_])(?:{})(?![^\W_t])".format(re.sub(r"\?P<\w+>", "?:", form).replace("(?P=mark)", "[-/.]"))
        for form in (*_FORMS, *_PARTIAL)
    ),
    re.IGNORECASE,
)
_DATE_HEADING = re.compile(
    r"(?<![a-z])(date|dob|dod|dt)|(birth|death)(date|day\b)|datum|fecha", re.IGNORECASE
)


def has_date(text: str) -> bool:
    return bool(_WITHIN.search(text))


def quoted_cells(texts: Iterable[str]) -> str:
    """List cells for a message, with any date in them hidden."""
    cells = list(texts)
    cells[: MAX_LISTED + 1] = [_WITHIN.sub("<date>", text[:200]) for text in cells[: MAX_LISTED + 1]]
    return quoted(cells if len(cells) > MAX_LISTED else dict.fromkeys(cells))


def are_date_numbers(heading: str, numbers: Collection[float]) -> bool:
    """Return whether a column of numbers is dates, written as 20200304 or as Excel's count of days."""
    if not numbers:
        return False
    if all(19e6 < number < 21e6 and has_date(f"{number:.0f}") for number in numbers):
        return True
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return bool(_DATE_HEADING.search(spaced)) and sorted(numbers)[len(numbers) // 2] > 7_000


def is_unordered(text: str) -> bool:
    """Return whether a date is written like 03/04/2020, which does not say which number is the month."""
    return bool(_WHOLE[-1].fullmatch(text))


def parse_date(text: str, order: str) -> date | None:
    """Return the date that a cell holds, if any. `order` is `dmy` or `mdy`."""
    if (serial := re.fullmatch(r"(\d{5})([.,]\d+)?", text)) and int(serial[1]) in EXCEL_DAYS:
        return _EXCEL_EPOCH + timedelta(int(serial[1]))
    match = next(filter(None, (form.fullmatch(text) for form in _WHOLE)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["second"])[:: 1 if order == "dmy" else -1]
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.index(parts["month"].lower()) + 1
    year, day = int(parts["year"]), int(parts["day"])
    if year < 100:  # follow-up lies in the past
        year += 2000 if 2000 + year <= date.today().year else 1900
    is_real = 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
    return date(year, month, day) if is_real else None
