"""Measure the held-out predictions."""

from pathlib import Path

from bagflow.evaluation.results import evaluate
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, models: list[str], seed: int) -> None:
    evaluate(Study.load(study), models, seed, ResultPaths.of(study))
