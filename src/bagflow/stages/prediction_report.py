"""Write a prediction's report and, given labels, its metrics."""

from pathlib import Path

from bagflow.inference.model_card import ModelCard
from bagflow.render.report.prediction import write_prediction_report
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, model: Path) -> None:
    write_prediction_report(Study.load(study), ModelCard.read(model), ResultPaths.of(study))
