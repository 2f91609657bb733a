"""Read follow-up: whether each patient had the event, and when."""

import re
from collections.abc import Sequence

from bagflow.cohort.columns import Cells, Columns
from bagflow.cohort.dates import EXCEL_DAYS, is_unordered, parse_date, quoted_cells
from bagflow.cohort.labels import label_key
from bagflow.cohort.numbers import read_numbers
from bagflow.cohort.rows import Issues, at_rows
from bagflow.cohort.settings import Target
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
MAX_YEARS = 120
_CODES = {"1": True, "yes": True, "0": False, "no": False}
_WORDS = {
    **dict.fromkeys(("dead", "deceased", "died", "death", "event", "recurred", "recurrence"), True),
    **dict.fromkeys(("relapse", "relapsed", "progressed", "progression"), True),
    **dict.fromkeys(("alive", "living", "censored", "noevent", "norecurrence", "norelapse"), False),
    **dict.fromkeys(("noprogression", "diseasefree", "progressionfree"), False),
}
_NAMES_NO_EVENT = re.compile(r"cens|zensi|alive|living|survived|survivor|free(?![\W_]*surv)", re.IGNORECASE)
"""Under such a heading, 1 may mean that nothing happened."""

FollowUp = tuple[float, bool] | None


def read_survival(
    target: Target, columns: Columns, setting: str, decimal: str | None, issues: Issues
) -> tuple[list[FollowUp], str]:
    """Return each row's time and event, and the unit of time."""
    marks = columns.require(target.event or "", setting).known(target.missing, target.event_values)
    events = _events(marks, target.event_values, issues)
    ends = [columns.require(heading, setting).known(target.missing) for heading in target.time or target.end]
    if target.start:
        unit: str = target.unit or "days"
        start = columns.require(target.start, setting).known(target.missing)
        times = _between_dates(start, ends, target.date_order, unit, issues)
    else:
        times, unit = _durations(ends, target.unit, decimal, convert=not issues.training)

    follow_up: list[FollowUp] = []
    negative: list[int] = []
    zero: list[int] = []
    untimed = set()
    for at, event in enumerate(events):
        time = times[0 if event else -1][at]
        follow_up.append((time, event) if event is not None and time is not None and time > 0 else None)
        if event is not None and time is None:
            untimed.add(event)
        elif event is not None and time is not None and time <= 0:
            (negative if time else zero).append(ends[0].numbers[at])
    if negative:
        raise InputError(
            f"{at_rows(negative, ends[0].table)}follow-up in {quoted(target.time or target.end)} ends "
            "before it starts. Correct it, or blank it."
        )
    if zero:
        issues.notes.append(f"{at_rows(zero, ends[0].table)}no follow-up (a time of 0), so left out.")
    timed = {pair[1] for pair in follow_up if pair}
    if lost := untimed - timed:
        raise InputError(
            f"No patient {'with' if True in lost else 'without'} the event has a time in "
            f"{quoted(target.time or target.end)}. If the time of the event and that of the last follow-up "
            "are two columns, name both in that order, as in `time: [days_to_death, "
            "days_to_last_follow_up]`."
        )
    return follow_up, unit


def _events(cells: Cells, event_values: list[str], issues: Issues) -> list[bool | None]:
    cells.require_intact()
    remedy = "List the values that mean an event, as in `event_values: [...]`."
    meanings: dict[str, bool | None]
    if event_values:
        keys = {label_key(value) for value in event_values}
        meanings = {text: label_key(text) in keys for text in cells.values}
        if cells.values and not any(meanings.values()):
            never = cells.error(cells.values, f", and never {quoted(event_values)}. Correct `event_values`.")
            if issues.training:
                raise never
            issues.notes += never.problems  # a few new patients may well all be alive
        if len(censored := {label_key(text): text for text in meanings if not meanings[text]}) > 1:
            issues.notes.append(
                f"In `{cells.heading}`, {quoted_cells(censored.values())} all count as censored. If one is a "
                "competing event, the probabilities of the event are too high."
            )
    else:
        meanings = {text: _meaning(text) for text in cells.values}
        if unknown := [text for text in meanings if meanings[text] is None]:
            raise cells.error(unknown, f", which may or may not mean an event. {remedy}")
        if _NAMES_NO_EVENT.search(cells.heading) and any(label_key(text) in _CODES for text in meanings):
            raise InputError(f"Under the heading `{cells.heading}`, 1 or yes may mean no event. {remedy}")
    return [meanings.get(text) for text in cells.texts]


def _meaning(text: str) -> bool | None:
    code, colon, word = label_key(text).partition(":")
    if not colon:
        return _CODES.get(code, _WORDS.get(code))
    # cBioPortal writes 1:DECEASED and 0:LIVING.
    return _CODES.get(code) if _WORDS.get(word, _CODES.get(code)) == _CODES.get(code) else None


def _durations(
    columns: Sequence[Cells], unit: str | None, decimal: str | None, convert: bool
) -> tuple[list[list[float | None]], str]:
    """Read each column of times. With `convert`, one that states another unit is brought to the study's."""
    times = []
    for cells in columns:
        numbers = read_numbers(cells, decimal)
        in_heading = [name for name in DAYS if name in cells.heading.lower()]
        stated = numbers.unit or (in_heading[0] if len(in_heading) == 1 else unit)
        if stated not in DAYS:
            raise InputError(f"The unit of `{cells.heading}` is not known. Set `unit` to {', '.join(DAYS)}.")
        unit = unit or stated
        if stated != unit and not convert:
            raise InputError(f"`{cells.heading}` is in {stated}, but `unit` is {unit}. Make them agree.")
        if numbers.by_text and min(numbers.by_text.values()) >= EXCEL_DAYS.start:
            raise InputError(
                f"`{cells.heading}` holds dates, as Excel's count of days. Name two columns of dates as "
                "`start` and `end`, or a column of intervals as `time`."
            )
        if long := [text for text, time in numbers.by_text.items() if time * DAYS[stated] > MAX_YEARS * 365]:
            raise InputError(
                f"{cells.at(long)}`{cells.heading}` is over {MAX_YEARS} years, if it is in {stated}. Check "
                "`unit`."
            )
        scaled = {text: time * (DAYS[stated] / DAYS[unit]) for text, time in numbers.by_text.items()}
        times.append([scaled.get(text) for text in cells.texts])
    return times, str(unit)


def _between_dates(
    start: Cells, ends: Sequence[Cells], order: str | None, unit: str, issues: Issues
) -> list[list[float | None]]:
    """Return the time from the start to each column of end dates. Messages name rows, and never a date."""
    order = order or _date_order([start, *ends], issues)
    days = []
    for cells in (start, *ends):
        dates = {text: parse_date(text, order) for text in cells.values}
        if unread := [text for text in dates if dates[text] is None]:
            raise InputError(
                f"{cells.at(unread)}`{cells.heading}` is not a whole date. Write it as YYYY-MM-DD, or blank "
                "it."
            )
        days.append([dates.get(text) for text in cells.texts])
    return [
        [
            (last - first).days / DAYS[unit] if first and last else None
            for first, last in zip(days[0], end, strict=True)
        ]
        for end in days[1:]
    ]


def _date_order(columns: Sequence[Cells], issues: Issues) -> str:
    """Tell from a day above 12 whether the day or the month comes first."""
    orders = {"dmy", "mdy"}
    for cells in columns:
        if not (unordered := [text for text in cells.values if is_unordered(text)]):
            continue
        fitting = {order for order in orders if all(parse_date(text, order) for text in unordered)}
        # Excel converts the dates that it can, perhaps the wrong way round, and leaves the rest as text.
        if len(unordered) < len(cells.values) or not fitting:
            raise InputError(
                f"{cells.at(unordered)}the dates of `{cells.heading}` are written in several ways, so day "
                "and month may be swapped. Check them, and write them all as YYYY-MM-DD."
            )
        orders = fitting
    unordered = [text for cells in columns for text in cells.values if is_unordered(text)]
    if unordered and (len(orders) > 1 or not all(re.search(r"\d{4}", text) for text in unordered)):
        raise InputError(
            f"The dates of {quoted(cells.heading for cells in columns)} do not show which number is the day. "
            "Set `date_order` to dmy or mdy, or write them as YYYY-MM-DD."
        )
    if unordered:
        issues.notes.append(f"Dates are read with the {'day' if 'dmy' in orders else 'month'} first.")
    return min(orders)
