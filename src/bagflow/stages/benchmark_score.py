"""Cross-validate some methods on one table."""

import json
from pathlib import Path

from bagflow.tables.runs import records
from bagflow.tables.settings import Benchmarks
from bagflow.tables.table import BagTable
from bagflow.utils.files import atomic_write


def run(table: Path, settings: Benchmarks, runs: Path, out: Path) -> None:
    found = list(records(Path(settings.datasets[0]).name, BagTable.load(table), settings, runs))
    with atomic_write(out) as draft:
        draft.write_text(json.dumps(found))
