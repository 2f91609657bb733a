"""Tables with a row for each instance: CSV and its kin, and UCI's .data."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.rows import MAX_TITLE_ROWS
from bagflow.cohort.table import read_tables
from bagflow.errors import InputError
from bagflow.tables.table import BagTable

Rows = list[tuple[int, list[str]]]

LABEL = re.compile(r"(bag)?(labels?|class)")
BAG = re.compile(r"(bag|molecule)(ids?|name)?")
NO_FEATURE = re.compile(
    r"(instance|conformation)(ids?|names?|labels?|class)?|id|index|unnamed\d+|row(id|no|number)?|"
)
FEW_ROWS = 10
LAYOUTS = "Head two columns `label` and `bag` and keep only numbers in the rest."


def read_delimited(path: Path) -> BagTable:
    # The comma comes first, and yields to any other separator that splits a row: it may be a decimal comma.
    wide = [table for table in read_tables(path) if table.rows and len(table.rows[-1][1]) >= 3]
    if not wide:
        raise InputError(f"its last row has no label, bag and features. {LAYOUTS}")
    if wide[-1].fault:
        raise InputError(wide[-1].fault)
    rows, width, label, bag, features = _layout(wide[-1].rows, is_uci=path.suffix.lower() == ".data")
    for number, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"row {number} has {len(cells)} cells where {width} are expected. Mend it.")
        if not (cells[label] and cells[bag]):
            raise InputError(f"row {number} lacks its label or its bag. Fill it in.")
    ids, labels = ([cells[column] for _, cells in rows] for column in (bag, label))
    values = _numbers(rows, features)
    # In a table sorted by label, a column that counts the rows would give the label away.
    counts_rows = (np.diff(values, axis=0) == 1).all(axis=0) & (len(rows) > FEW_ROWS)
    return BagTable.of_instances(values[:, ~counts_rows], ids, labels)


def _layout(rows: Rows, is_uci: bool) -> tuple[Rows, int, int, int, list[int]]:
    """Find the rows of instances, their width, and the columns of the label, the bag and the features."""
    for position, (number, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        headings = [re.sub(r"[\W_]+", "", cell).casefold() for cell in cells]
        labels, bags, others = (
            [at for at, heading in enumerate(headings) if name.fullmatch(heading)]
            for name in (LABEL, BAG, NO_FEATURE)
        )
        if labels and bags:
            if len(labels + bags) > 2:
                raise InputError(
                    f"row {number} heads several columns as the label or the bag. Keep one of each."
                )
            features = sorted(set(range(len(cells))) - {*labels, *bags, *others})
            return rows[position + 1 :], len(cells), labels[0], bags[0], features
    first = next((at for at, (_, cells) in enumerate(rows) if sum(map(bool, cells)) >= 3), 0)
    width = 1 + max(at for at, cell in enumerate(rows[first][1]) if cell)
    if is_uci:
        return rows[first:], width, width - 1, 0, list(range(2, width - 1))
    return rows[first:], width, 0, 1, list(range(2, width))


def _numbers(rows: Rows, columns: list[int]) -> NDArray[np.float64]:
    has_points = any("." in cells[column] for _, cells in rows for column in columns)
    values = np.empty((len(rows), len(columns)))
    for row, (number, cells) in zip(values, rows, strict=True):
        try:
            row[:] = [float(cells[at] if has_points else cells[at].replace(",", ".")) for at in columns]
        except ValueError as error:
            raise InputError(f"row {number} has a feature that is no number ({error}). {LAYOUTS}") from None
    return values
