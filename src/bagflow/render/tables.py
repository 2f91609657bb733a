"""A table as a page shows it. A wide one is cut into parts, so that paper or a tablet loses no column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from bagflow.render.wording import Row, interval, p_value, value, verdict

MAX_COLUMNS = 7
Paper = Mapping[tuple[str, str], tuple[float, float]]
"""A paper's figures with their spreads, by model and metric."""


@dataclass(frozen=True)
class Cell:
    text: str
    notes: Sequence[str] = ()
    """Small lines under the text."""


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[object]
    rows: Sequence[Sequence[object]]
    """Each holds a Cell, or plain text, for every heading."""
    keys: int = 1
    """How many columns name a row. Every part repeats them."""

    def parts(self) -> Iterator[list[list[Cell]]]:
        """Yield each part's rows, of which the first holds the headings."""
        lines = [
            [c if isinstance(c, Cell) else Cell(str(c)) for c in row] for row in (self.headings, *self.rows)
        ]
        values = len(self.headings) - self.keys
        width = ceil(values / ceil(values / (MAX_COLUMNS - self.keys)))
        for start in range(self.keys, len(self.headings), width):
            yield [line[: self.keys] + line[start : start + width] for line in lines]


def estimate_cell(row: Row | None, *notes: str, sign: str = "") -> Cell:
    """Show a value over its interval. A dash stands for a metric that does not apply."""
    return Cell(value(row, sign), [*filter(None, [interval(row, sign), *notes])]) if row else Cell("–")


def comparison_cells(test: Row, p: float) -> list[Cell]:
    """Show a row of comparisons.csv: its difference, and its p-value with what that means."""
    return [
        estimate_cell({**test, "value": test["difference"]}, sign="+"),
        Cell(p_value(p), [verdict(test, p)]),
    ]


def paper_note(paper: Paper, model: str, metric: str) -> str:
    return "paper {:.3f} ± {:.2f}".format(*paper[model, metric]) if (model, metric) in paper else ""
