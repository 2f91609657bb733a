"""Measure every model on an external cohort, and write that cohort's report."""

from pathlib import Path

from bagflow.config import Config
from bagflow.evaluation.results import read_predictions, write_tables
from bagflow.render.report.study import write_external_report
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def run(study: Path, trained: Path, models: list[str], config: Config) -> None:
    """`trained` is the study, or the target, whose models were applied."""
    cohort, paths, internal = Study.load(study), ResultPaths.of(study), ResultPaths.of(trained)
    predictions, target = read_predictions(paths, models), internal.folder.name if config.targets else None
    write_tables(paths.folder, cohort, predictions, config.evaluation.seed, Study.load(trained))
    shared = ResultPaths(config.folder)
    write_external_report(cohort, config, paths, internal, paths.folder.name, target, shared)
