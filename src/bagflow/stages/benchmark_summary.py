"""Set every accuracy beside the published one."""

import json
from pathlib import Path

from bagflow.tables.figure import draw
from bagflow.tables.plan import Summary
from bagflow.tables.summary import Records, accuracies, markdown, provenance
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import write_csv


def run(request: Summary, threads: int) -> None:
    write([record for path in request.scores for record in json.loads(path.read_bytes())], request.folder)


def write(records: Records, folder: Path) -> None:
    accuracy = accuracies(records)
    write_csv(accuracy.round(6), folder / "accuracy.csv")
    with atomic_write(folder / "accuracy.png") as draft:
        draw(accuracy, draft)
    with atomic_write(folder / "provenance.json") as draft:
        draft.write_text(json.dumps(provenance(records), indent=1))
    with atomic_write(folder / "accuracy.md") as draft:
        draft.write_text(markdown(accuracy), encoding="utf-8")
    print(f"Accuracies: {(folder / 'accuracy.md').resolve()}")
