"""Cross-validate some methods on one table."""

import json

from bagflow.tables.plan import Score
from bagflow.tables.runs import records
from bagflow.tables.table import BagTable
from bagflow.utils.files import atomic_write


def run(request: Score, threads: int) -> None:
    found = list(records(request.name, BagTable.load(request.table), request.settings, request.store))
    with atomic_write(request.target) as draft:
        draft.write_text(json.dumps(found))
