"""Sum up a study's targets on one page."""

from pathlib import Path

from bagflow.config import Config
from bagflow.render.report.overview import write_overview
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, config: Config) -> None:
    paths = ResultPaths.of(study)
    write_overview(Study.load(study), config, paths, {name: paths.target(name) for name in config.targets})
