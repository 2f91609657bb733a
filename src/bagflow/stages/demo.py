"""Generate the demo's cohort."""

from bagflow.stages.requests import Demo
from bagflow.utils.files import atomic_write


def run(request: Demo, threads: int) -> None:
    with atomic_write(request.folder) as draft:
        if request.kind == "slides":
            from bagflow.datasets.slides import write_slides

            write_slides(draft, count=30, seed=0, threads=threads)
        else:
            from bagflow.datasets.phantoms import write_phantoms

            write_phantoms(draft, count=60, seed=0)
