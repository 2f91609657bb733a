"""Write a study's report."""

from pathlib import Path

from bagflow.config import Config
from bagflow.render.report.study import write_report
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, config: Config) -> None:
    write_report(Study.load(study), config, ResultPaths.of(study))
