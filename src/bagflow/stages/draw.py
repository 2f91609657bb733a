"""Draw one model's heatmaps, and write its files for QuPath."""

from pathlib import Path

from bagflow.render.heatmaps import draw_heatmaps
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, models: list[str], threads: int) -> None:
    draw_heatmaps(Study.load(study), models, ResultPaths.of(study), threads)
