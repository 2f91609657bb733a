"""Deal the patients that have a bag into the folds that every model shares."""

from pathlib import Path

from bagflow.cohort.folds import assign_folds
from bagflow.cohort.settings import Evaluation
from bagflow.errors import InputError
from bagflow.study.shared_folds import Folds
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import write_csv


def run(study: Path, evaluation: Evaluation, max_excluded: float, shared: list[Path], out: Path) -> None:
    """`shared` names the folds of all the targets, if there are targets."""
    collected = Study.load(study)
    if problems := collected.exclusion_problems(max_excluded):
        raise InputError(*problems)
    write_csv(assign_folds(collected.usable, evaluation, *(Folds.load(file).table for file in shared)), out)
