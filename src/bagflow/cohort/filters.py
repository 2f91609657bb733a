"""Keep and drop rows, as the config's `where` and `without` say."""

from bagflow.cohort.columns import Columns
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.labels import label_key
from bagflow.cohort.missing import is_missing
from bagflow.cohort.rows import Row
from bagflow.cohort.settings import SheetSettings
from bagflow.errors import InputError
from bagflow.utils.wording import quoted


def kept_rows(settings: SheetSettings, columns: Columns) -> list[Row]:
    """Return the rows that match every column of `where` and none of `without`."""
    kept = [True] * len(columns.rows)
    problems: list[str] = []
    for setting, conditions in (("where", settings.where), ("without", settings.without)):
        for heading, wanted in conditions.items():
            try:
                matches = _matches(heading, wanted, setting, columns)
            except InputError as error:
                problems += error.problems
            else:
                kept = [
                    keep and match == (setting == "where") for keep, match in zip(kept, matches, strict=True)
                ]
    if problems:
        raise InputError(*problems)
    if kept and not any(kept):
        raise InputError("No row is left after `where` and `without`. Loosen them.")
    return [row for row, keep in zip(columns.rows, kept, strict=True) if keep]


def _matches(heading: str, wanted: list[str], setting: str, columns: Columns) -> list[bool]:
    """A wanted blank stands for every missing value."""
    cells = columns.require(heading, setting)
    present = sorted(columns.all_values(heading) - {""})
    present_keys = {label_key(text) for text in present}
    # A slip here would silently keep or lose patients.
    if absent := [value for value in wanted if value and label_key(value) not in present_keys]:
        raise InputError(
            f"`{setting}` names {quoted_cells(absent)}, but {quoted([cells.heading])} holds "
            f"{quoted_cells(present) or 'nothing'}. Write the value as the table does, in quotes."
        )
    keys = {label_key(value) for value in wanted if value}
    matching = {
        text for text in set(cells.texts) if label_key(text) in keys or ("" in wanted and is_missing(text))
    }
    return [text in matching for text in cells.texts]
