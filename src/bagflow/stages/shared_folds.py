"""Write out the folds that a study's targets share."""

from pathlib import Path

from bagflow.study.paths import ResultPaths
from bagflow.study.shared_folds import SharedFolds
from bagflow.utils.spreadsheets import write_csv


def run(dealt: Path, out: Path) -> None:
    folds = SharedFolds.load(dealt)
    write_csv(folds.folds.table, out)
    folds.save(ResultPaths(out.parent).shared_folds)
