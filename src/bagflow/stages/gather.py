"""Put one model's folds together."""

from pathlib import Path

from bagflow.mil.settings import Airs
from bagflow.study.fits import load_fits
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.training.model_folder import gather


def run(study: Path, fits: list[Path], model: str, airs: Airs, bag: str, seed: int, target: str = "") -> None:
    paths = ResultPaths.of(study)
    gather(Study.load(study), model, load_fits(fits, paths)[model], airs, bag, seed, target or None, paths)
