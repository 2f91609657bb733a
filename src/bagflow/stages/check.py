"""List every problem, and estimate the run."""

from pathlib import Path

from bagflow.study.check import check
from bagflow.study.manifest import Manifest


def run(manifest: Path, threads: int) -> None:
    check(Manifest.load(manifest), threads)
