"""CSV results in which users' text stays text when a spreadsheet opens them."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from bagflow.utils.files import atomic_write

if TYPE_CHECKING:  # reading a sheet needs none
    import pandas as pd

# A spreadsheet runs a cell that starts like this, unless it is a plain number or a lone sign.
FORMULA = r"(?='*[=+\-@\t\r])(?![+-][\d.]*$)"


def write_csv(table: "pd.DataFrame", path: Path) -> None:
    """A cell that would run as a formula gets a leading apostrophe."""
    with atomic_write(path) as draft:
        table.replace(re.compile(f"^{FORMULA}"), "'", regex=True).to_csv(draft, index=False)


def unguarded(cell: str) -> str:
    """Without the apostrophe that `write_csv` gave it."""
    return re.sub(f"^'{FORMULA}", "", cell)


def read_csv(path: Path, text: Collection[str]) -> "pd.DataFrame":
    """What `write_csv` wrote, with the `text` columns exactly as they were."""
    import pandas as pd

    converters = dict.fromkeys(text, unguarded)
    table: pd.DataFrame = pd.read_csv(path, converters=converters, keep_default_na=False, na_values=[""])
    return table
