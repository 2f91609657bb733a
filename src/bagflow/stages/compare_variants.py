"""Compare DSMIRL's variants."""

from pathlib import Path

from bagflow.config import Config
from bagflow.render.report.ablation import write_ablation
from bagflow.study.fits import load_fits
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, fits: list[Path], config: Config) -> None:
    paths, seed = ResultPaths.of(study), config.evaluation.seed
    write_ablation(Study.load(study), load_fits(fits, paths), config.airs, seed, config.paper, paths)
