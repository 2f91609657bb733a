"""Account for every sample."""

from pathlib import Path

from bagflow.study.collect import write_samples
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(planned: Path, out: Path) -> None:
    write_samples(Study.load(planned), ResultPaths.of(out))
