"""Compare a few methods on Musk1 or, where that cannot be had, leave a note."""

from pathlib import Path

from bagflow.tables.fetch import UnavailableError, standard_table
from bagflow.tables.results import write_results
from bagflow.tables.runs import records
from bagflow.tables.settings import Benchmarks


def run(settings: Benchmarks, out: Path) -> None:
    try:
        table = standard_table("musk1", settings.data, out.parent / "downloads")
    except UnavailableError as error:
        note = f"The Musk1 comparison was left out. {error}\nTo try again, add `--forcerun demo_benchmark`.\n"
        out.write_text(note, encoding="utf-8")
    else:
        write_results(list(records("musk1", table, settings, out.parent / "runs")), out.parent)
