"""Train some models on a share of the folds."""

from pathlib import Path

from bagflow.mil.settings import ModelSpec, Training
from bagflow.study.fits import save_fits
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.training.cross_validation import cross_validate
from bagflow.utils.spreadsheets import read_csv


def run(
    study: Path,
    folds: Path,
    part: int,
    parts: int,
    models: dict[str, ModelSpec],
    training: Training,
    validation: float,
    seed: int,
    device: str,
    out: Path,
    threads: int,
) -> None:
    every = list(read_csv(folds, ["patient_id"]).groupby(["repeat", "fold"]))
    share = every[len(every) * part // parts : len(every) * (part + 1) // parts]
    paths = ResultPaths.of(study)
    save_fits(
        cross_validate(Study.load(study), share, models, training, validation, seed, device, paths, threads),
        out,
    )
