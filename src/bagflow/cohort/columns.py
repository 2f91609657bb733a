"""Look up a column by its heading, in the sheet or in the clinical table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from bagflow.cohort.cells import clean, spreadsheet_fault
from bagflow.cohort.clinical import Clinical
from bagflow.cohort.dates import has_date, quoted_cells
from bagflow.cohort.headers import Header, heading_key
from bagflow.cohort.labels import label_key
from bagflow.cohort.missing import is_missing
from bagflow.cohort.rows import Issues, Row, Sheet, at_rows, nearest_heading
from bagflow.errors import InputError


@dataclass(frozen=True)
class Cells:
    """A column's text for each row of the sheet."""

    heading: str
    texts: list[str]
    numbers: list[int]
    """The row that each came from."""
    table: str | None = None
    """The name of the clinical table, if they came from there."""
    separator: str | None = None

    @cached_property
    def values(self) -> list[str]:
        """The distinct texts, less the blank."""
        return sorted(set(self.texts) - {""})

    def at(self, values: Iterable[str]) -> str:
        """Start a message about the rows that hold these values."""
        wanted = set(values)
        numbers = (number for number, text in zip(self.numbers, self.texts, strict=True) if text in wanted)
        return at_rows(numbers, self.table)

    def error(self, values: Collection[str], rest: str) -> InputError:
        """Describe what is wrong with these values, as "Rows 2 and 5: `Age` has `<5`" and the rest."""
        return InputError(f"{self.at(values)}`{self.heading}` has {quoted_cells(values)}{rest}")

    def known(self, missing: Iterable[str] = (), kept: Iterable[str] = ()) -> Self:
        """Blank the values that are declared `missing` or are words for it, unless they are to be `kept`."""
        declared, kept_keys = set(map(label_key, missing)), set(map(label_key, kept))
        blank = {text for text in self.values if is_missing(text) and label_key(text) not in kept_keys}
        if declared:
            blank.update(text for text in self.values if label_key(text) in declared)
        return replace(self, texts=["" if text in blank else text for text in self.texts])

    def require_intact(self) -> None:
        """Raise InputError if the column holds a date, or what a spreadsheet left of a value."""
        if dates := [text for text in self.values if has_date(text)]:
            raise InputError(
                f"{self.at(dates)}`{self.heading}` holds a date, which can identify a patient and never "
                "reaches a result. Use an age or an interval or, for survival, `start` and `end`. If a "
                "spreadsheet made the date, format the column as text and type it again."
            )
        for text in self.values:
            if fault := spreadsheet_fault(text):
                raise self.error([text], f", which is {fault}.")


@dataclass(frozen=True)
class Columns:
    """Both tables' columns, for some rows of the sheet."""

    sheet: Sheet
    rows: list[Row]
    clinical: Clinical | None
    issues: Issues
    renamed: dict[str, str] = field(default_factory=dict)
    """An external cohort's heading for each of the study's."""

    @property
    def headers(self) -> list[Header]:
        return [self.sheet.header, *([self.clinical.header] if self.clinical else [])]

    def __contains__(self, heading: str) -> bool:
        return any(place is not None for place in self._places(heading))

    def require(self, heading: str, setting: str) -> Cells:
        """Return a column that the config's `setting` names, or raise InputError."""
        in_sheet, in_clinical = self._places(heading)
        found = [self._from_sheet(in_sheet)] if in_sheet is not None else []
        found += [self._from_clinical(in_clinical)] if in_clinical is not None else []
        if not found:
            raise InputError(self.absent(heading, setting))
        return found[0] if len(found) == 1 else _merged(*found)

    def absent(self, heading: str, setting: str) -> str:
        """Say that a column is not there."""
        heading = self._renamed(heading)
        nearest = nearest_heading(heading, (cell for header in self.headers for cell in header.cells))
        return f"No column is headed `{heading}`, as `{setting}` says. Is it {quoted_cells([nearest])}?"

    def all_values(self, heading: str) -> set[str]:
        """Return what a column holds in any row of either table."""
        return {
            clean(cells[place])
            for header, place in zip(self.headers, self._places(heading), strict=False)
            if place is not None
            for _, cells in header.body()
        }

    def _renamed(self, heading: str) -> str:
        key = heading_key(heading)
        return next((new for old, new in self.renamed.items() if heading_key(old) == key), heading)

    def _places(self, heading: str) -> tuple[int | None, int | None]:
        heading = self._renamed(heading)
        found = [header.find(heading) for header in self.headers] + [[]]
        if any(len(places) > 1 for places in found):
            raise InputError(f"Several columns of one table are headed `{heading}`. Rename all but one.")
        if not any(found):  # our name for a column that the sheet heads otherwise, such as `site`
            found[0] = [at for name, at in self.sheet.places.items() if name == heading]
        return next(iter(found[0]), None), next(iter(found[1]), None)

    def _from_sheet(self, place: int) -> Cells:
        header = self.sheet.header
        texts = [clean(row.raw[place]) for row in self.rows]
        return Cells(
            header.cells[place], texts, [row.number for row in self.rows], None, header.table.separator
        )

    def _from_clinical(self, place: int) -> Cells:
        assert self.clinical
        header, texts, numbers, disagreeing = self.clinical.header, [], [], {}
        for row in self.rows:
            records = self.clinical.records.get(row["patient_id"], ())
            if len(records) > 1:
                records = [record for record in records if not is_missing(record[1][place])] or records[:1]
                if len({label_key(clean(cells[place])) for _, cells in records}) > 1:
                    disagreeing[row["patient_id"]] = [number for number, _ in records]
            texts.append(clean(records[0][1][place]) if records else "")
            numbers.append(records[0][0] if records else 0)
        if disagreeing:
            self.issues.problems.append(
                at_rows((n for numbers in disagreeing.values() for n in numbers), self.clinical.name)
                + f"the rows of {quoted_cells(disagreeing)} disagree on `{header.cells[place]}`. "
                "Keep one row for each patient."
            )
        return Cells(header.cells[place], texts, numbers, self.clinical.name, header.table.separator)


def _merged(sheet: Cells, clinical: Cells) -> Cells:
    """Fill a column of the sheet from its namesake in the clinical table, with which it must agree."""
    pairs = list(zip(sheet.texts, clinical.texts, strict=True))
    differing = {
        pair for pair in set(pairs) if not any(map(is_missing, pair)) and len(set(map(label_key, pair))) > 1
    }
    if differing:
        raise InputError(
            at_rows(number for number, pair in zip(sheet.numbers, pairs, strict=True) if pair in differing)
            + f"the sheet and {clinical.table} both have `{sheet.heading}`, and disagree. "
            "Correct it or, if they are different things, rename one."
        )
    return replace(sheet, texts=[there if there and is_missing(here) else here for here, there in pairs])
