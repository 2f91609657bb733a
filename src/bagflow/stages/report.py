"""Write the report of a study, or of one of its targets."""

from pathlib import Path

from bagflow.config import Config
from bagflow.render.report.study import write_report
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, config: Config) -> None:
    paths = ResultPaths.of(study)
    external = {name: paths.external(name) for name in config.external}
    target = paths.folder.name if config.targets else None
    write_report(Study.load(study), config, paths, ResultPaths(config.folder), external, target)
