"""Show every tissue mask, worst first."""

from pathlib import Path

from bagflow.render.report.masks import write_masks_page
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(planned: Path, out: Path, threads: int) -> None:
    write_masks_page(Study.load(planned).without_failures(), ResultPaths(out.parent), threads)
