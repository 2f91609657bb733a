"""The benchmark's result files."""

import json
import logging
from pathlib import Path

from bagflow.tables.figure import draw
from bagflow.tables.summary import Records, accuracies, markdown, provenance
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import write_csv

log = logging.getLogger(__name__)


def write_results(records: Records, folder: Path) -> None:
    accuracy = accuracies(records)
    write_csv(accuracy.round(6), folder / "accuracy.csv")
    with atomic_write(folder / "accuracy.png") as draft:
        draw(accuracy, draft)
    with atomic_write(folder / "provenance.json") as draft:
        draft.write_text(json.dumps(provenance(records), indent=1))
    with atomic_write(folder / "accuracy.md") as draft:
        draft.write_text(markdown(accuracy), encoding="utf-8")
    log.info(f"Accuracies: {(folder / 'accuracy.md').resolve()}")
