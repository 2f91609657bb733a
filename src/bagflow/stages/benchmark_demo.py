"""The demo's short comparison on Musk1 or, where that cannot be had, a note."""

from bagflow.stages.benchmark_summary import write
from bagflow.tables.fetch import UnavailableError, standard_table
from bagflow.tables.plan import Demo
from bagflow.tables.runs import records
from bagflow.utils.files import atomic_write


def run(request: Demo, threads: int) -> None:
    folder, settings = request.folder, request.settings
    try:
        table = standard_table("musk1", settings.data, folder / "downloads")
    except UnavailableError as error:
        note = f"The Musk1 comparison was left out. {error}\nTo try again, add `--forcerun demo_benchmark`.\n"
        with atomic_write(folder / "accuracy.md") as draft:
            draft.write_text(note, encoding="utf-8")
        print(note)
    else:
        write(list(records("musk1", table, settings, folder / "runs")), folder)
