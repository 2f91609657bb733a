"""Put one model's folds together."""

from pathlib import Path

from bagflow.cohort.settings import Variable
from bagflow.mil.settings import Airs
from bagflow.study.fits import load_fits
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.training.model_folder import gather


def run(
    study: Path,
    fits: list[Path],
    model: str,
    airs: Airs,
    bag: str,
    seed: int,
    covariates: dict[str, Variable],
    target: str = "",
) -> None:
    paths = ResultPaths.of(study)
    folders = load_fits(fits, paths)[model]
    gather(Study.load(study), model, folders, airs, bag, seed, target or None, covariates, paths)
