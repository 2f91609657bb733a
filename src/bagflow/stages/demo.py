"""Generate the demo's cohort."""

from pathlib import Path

from bagflow.utils.files import atomic_write


def run(kind: str, out: Path, threads: int) -> None:
    with atomic_write(out) as draft:
        if kind == "slides":
            from bagflow.datasets.slides import write_slides

            write_slides(draft, count=30, seed=0, threads=threads)
        else:
            from bagflow.datasets.phantoms import write_phantoms

            write_phantoms(draft, count=60, seed=0)
