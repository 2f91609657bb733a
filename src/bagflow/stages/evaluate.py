"""Measure the held-out predictions."""

from pathlib import Path

from bagflow.evaluation.results import evaluate
from bagflow.study.paths import ResultPaths
from bagflow.study.stale import OF_A_STUDY, discard_stale
from bagflow.study.study import Study


def run(study: Path, models: list[str], seed: int) -> None:
    evaluate(Study.load(study), models, seed, ResultPaths.of(study))
    discard_stale(ResultPaths.of(study), models, OF_A_STUDY)
