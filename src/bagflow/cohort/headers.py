"""Find a table's header among its title rows, worksheets and separators."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.table import Table, size_fault
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

MAX_TITLE_ROWS = 50
PATIENT_HEADING = re.compile(
    r"(.*(patient|subject|participant|donor|person|case)s?|pat|pt|medicalrecord|nhs)"
    r"(study|submitter|unique|research)?(id|identifier|no|nr|num|number|name|code|barcode)"
    r"|(tcga)?(patient|pat|pt|case|subject|participant|donor|person)s?|.*mrn|pid|submitterid"
    r"|hospital(no|nr|num|number)"
)
"""Matches the key of a heading that seems to name patients."""


def heading_key(heading: str) -> str:
    """Return a heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", heading).casefold()


@dataclass(frozen=True)
class Header:
    """A row of a table, taken for its header."""

    table: Table
    position: int

    @property
    def number(self) -> int:
        return self.table.rows[self.position][0]

    @property
    def cells(self) -> list[str]:
        return self.table.rows[self.position][1]

    @cached_property
    def keys(self) -> list[str]:
        return [heading_key(cell) for cell in self.cells]

    def find(self, *headings: str) -> list[int]:
        """Return the places of the first of these headings that is present: several if it is repeated."""
        for heading in headings:
            wanted = heading_key(heading)
            places = [at for at, key in enumerate(self.keys) if key == wanted and self.cells[at]]
            if len({self.cells[at].casefold() for at in places}) > 1:  # `CD8+` and `CD8-` share a key
                places = [at for at in places if self.cells[at].casefold() == heading.casefold()] or places
            if places:
                return places
        return []

    def body(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the numbered rows below, each with a cell under every heading, less comments."""
        width = max(at for at, cell in enumerate(self.cells, 1) if cell)
        if fault := self.table.fault or size_fault(len(self.table.rows), len(self.table.rows) * width):
            raise InputError(fault)
        for number, cells in self.table.rows[self.position + 1 :]:
            if not (cells[0].startswith("# ") and not any(cells[1:])):
                yield number, cells if len(cells) >= width else cells + [""] * (width - len(cells))

    def overflows(self, cells: list[str]) -> bool:
        """Return whether a row has more cells than headings, as when a value holds the separator."""
        return self.table.worksheet is None and any(cells[len(self.cells) :])


def find_header(
    path: Path, tables: Iterable[Table], score: Callable[[Header], int], remedy: str
) -> Header | None:
    """Return the row with the highest score above 0. `remedy` is for when several worksheets have one."""
    found = []
    for table in tables:
        rows = (Header(table, position) for position in range(min(len(table.rows), MAX_TITLE_ROWS + 1)))
        if (header := max(rows, key=score, default=None)) and score(header):
            found.append(header)
    # A worksheet that explains the columns may well have a cell that says `path`, but not a row of them.
    best = [header for header in found if score(header) > 1] or found
    if len(best) > 1 and best[0].table.worksheet:
        names = quoted(str(header.table.worksheet) for header in best)
        raise InputError(f"Worksheets {names} of {path.name} could each be meant. {remedy}")
    return max(best, key=score, default=None)


def no_header(path: Path, tables: list[Table], wanted: str, remedy: str) -> InputError:
    """Describe a file in which no header was found."""
    widest = max((cells for table in tables for _, cells in table.rows[:5]), key=len, default=[])
    start = f"it starts with {quoted_cells(filter(None, widest))}" if widest else "it is empty"
    faults = [table.fault for table in tables[:1] if table.fault]
    return InputError(f"{path.name} has no header with {wanted}: {start}. {remedy}", *faults)
