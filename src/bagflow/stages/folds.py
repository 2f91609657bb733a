"""Deal the patients that have a bag into the folds that every model shares."""

from bagflow.cohort.folds import assign_folds
from bagflow.errors import InputError
from bagflow.stages.requests import Folds
from bagflow.study.study import STUDY, Study
from bagflow.utils.spreadsheets import write_csv


def run(request: Folds, threads: int) -> None:
    study = Study.load(request.folder / STUDY)
    if problems := study.exclusion_problems(request.max_excluded):
        raise InputError(*problems)
    write_csv(assign_folds(study.usable, request.evaluation), request.folder / "folds.csv")
