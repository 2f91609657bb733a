"""Apply a trained model to new samples."""

from pathlib import Path

from bagflow.inference.predictor import predict_study, write_predictions
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, model: Path, device: str) -> None:
    paths = ResultPaths.of(study)
    write_predictions(*predict_study(Study.load(study), model, device, paths), paths)
