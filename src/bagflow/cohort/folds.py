"""Decide which patients train, validate and are tested, in each fold of each repeat."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from bagflow.cohort.sample import Cohort, Split
from bagflow.cohort.settings import Evaluation
from bagflow.cohort.sites import site_folds, site_problems
from bagflow.cohort.stratification import (
    Strata,
    can_split_validation,
    outcomes_of,
    partition,
    shuffled,
    strata_of,
    validation_patients,
)
from bagflow.cohort.sufficiency import outcome_problems, scarcity_problems, split_problems
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["repeat", "fold", "patient_id", "role"]

Repeats = list[Sequence[Split]]
"""The folds of each repeat."""


def fold_problems(cohort: Cohort, evaluation: Evaluation) -> list[str]:
    """Say why a cohort cannot be trained on and tested. With `targets`, ask of each target's."""
    return _cohort_problems(cohort, evaluation) or _assigned_fold_problems(
        cohort, _repeats(cohort, evaluation)
    )


def fold_count(cohort: Cohort, evaluation: Evaluation) -> int:
    """Return the number of folds in each repeat."""
    if evaluation.hold_out == "sites":
        return max(1, len(site_folds(cohort)))
    given = _given(cohort)
    return len(given[0]) if given else evaluation.folds


def assign_folds(
    cohort: Cohort, evaluation: Evaluation, shared: "pd.DataFrame | None" = None
) -> "pd.DataFrame":
    """Return `repeat, fold, patient_id, role` for every patient with an outcome.

    For one of several targets, `shared` is what `shared_folds` returned. Raises InputError if the cohort
    cannot be evaluated.
    """
    if problems := _cohort_problems(cohort, evaluation):
        raise InputError(*problems)
    dealt = _from_table(shared) if shared is not None and _uses_random_folds(cohort, evaluation) else None
    repeats = _with_outcome(cohort, dealt or _repeats(cohort, evaluation))
    if problems := _assigned_fold_problems(cohort, repeats):
        raise InputError(*problems)
    return _to_table(_with_validation(cohort, repeats, evaluation))


def shared_folds(
    targets: Mapping[str, Cohort], evaluation: Evaluation, previous: "pd.DataFrame | None" = None
) -> "pd.DataFrame":
    """Return the folds that several targets share, for every patient, with or without an outcome.

    They are stratified on all the targets, the rarest outcome first, so adding a target would regroup them
    and retrain the others. To avoid that, pass the folds that the same `evaluation` gave before as
    `previous`. They are kept if they hold the same patients and every target can be evaluated on them.
    """
    cohort = next(iter(targets.values()))
    if not all(_uses_random_folds(target, evaluation) for target in targets.values()):
        known = {s.sample_id: s for target in targets.values() for s in target.samples if s.has_outcome}
        return _to_table(_numbered(_repeats(cohort.subset(known.values()), evaluation)))
    strata: Strata = {sample.patient_id: set() for target in targets.values() for sample in target.samples}
    for name, target in targets.items():
        for patient, names in strata_of(target).items():
            strata[patient].update(f"{name}\0{stratum}" for stratum in names)
    kept = _from_table(previous)[: evaluation.repeats] if previous is not None else []
    fits = all(len(folds) == evaluation.folds and folds[0].keys() == strata.keys() for folds in kept)
    usable = (target for target in targets.values() if not _cohort_problems(target, evaluation))
    if not fits or any(_assigned_fold_problems(target, _with_outcome(target, kept)) for target in usable):
        kept = []
    new = [_stratified_folds(strata, evaluation, repeat) for repeat in range(len(kept), evaluation.repeats)]
    return _to_table(_numbered([*kept, *new]))


def _given(cohort: Cohort) -> Sequence[Sequence[Split]]:
    column = {s.patient_id: s.split for s in cohort.samples if s.split and s.has_outcome}
    return cohort.splits or ([[column]] if column else [])


def _uses_random_folds(cohort: Cohort, evaluation: Evaluation) -> bool:
    return evaluation.hold_out == "patients" and not _given(cohort)


def _stratified_folds(strata: Strata, evaluation: Evaluation, repeat: int) -> list[Split]:
    return partition(shuffled(strata, evaluation.seed, repeat), evaluation.folds)


def _repeats(cohort: Cohort, evaluation: Evaluation) -> Repeats:
    if _uses_random_folds(cohort, evaluation):
        strata = strata_of(cohort)
        return [_stratified_folds(strata, evaluation, repeat) for repeat in range(evaluation.repeats)]
    given = [list(site_folds(cohort).values())] if evaluation.hold_out == "sites" else _given(cohort)
    return _with_outcome(cohort, [given[repeat % len(given)] for repeat in range(evaluation.repeats)])


def _with_outcome(cohort: Cohort, repeats: Repeats) -> Repeats:
    known = {sample.patient_id for sample in cohort.samples if sample.has_outcome}
    return [[{p: role for p, role in split.items() if p in known} for split in folds] for folds in repeats]


def _numbered(repeats: Repeats) -> Iterator[tuple[int, int, Split]]:
    return ((repeat, fold, split) for repeat, folds in enumerate(repeats) for fold, split in enumerate(folds))


def _with_validation(
    cohort: Cohort, repeats: Repeats, evaluation: Evaluation
) -> Iterator[tuple[int, int, Split]]:
    """Mark some training patients `val` where a fold has none, without looking at its test patients.

    bagflow's own models learn from them too. They are for tools that need one validation set a fold.
    """
    for repeat, fold, split in _numbered(repeats):
        aside: Split = {}
        if "val" not in split.values():
            training = strata_of(cohort, {patient for patient, role in split.items() if role == "train"})
            order = shuffled(training, evaluation.seed, repeat, fold)
            aside = dict.fromkeys(validation_patients(order, evaluation.validation), "val")
        yield repeat, fold, split | aside


def _cohort_problems(cohort: Cohort, evaluation: Evaluation) -> list[str]:
    if problems := outcome_problems(cohort):
        return problems
    if evaluation.hold_out == "sites":
        return site_problems(cohort)
    if not (given := _given(cohort)):
        return scarcity_problems(cohort, evaluation.folds)
    patients = {sample.patient_id for sample in cohort.samples if sample.has_outcome}
    if unassigned := sorted(patients.difference(*(split for folds in given for split in folds))):
        return [
            f"No fold is given for {quoted(unassigned)}. Add them to the folds, or drop their rows."
            if cohort.splits
            else f"The split is blank for {quoted(unassigned)}. Write train, val or test on every row."
        ]
    return []


def _assigned_fold_problems(cohort: Cohort, repeats: Repeats) -> list[str]:
    if problems := split_problems(cohort, repeats):
        return problems
    outcomes = outcomes_of(cohort)
    for *_, split in _numbered(repeats):
        training = [pair for pair in outcomes if split.get(pair[0]) == "train"]
        if "val" not in split.values() and not can_split_validation(cohort.task, training):
            return [
                "Too few patients are left in training to hold one out to choose the epoch. Add patients."
            ]
    return []


def _to_table(splits: Iterable[tuple[int, int, Split]]) -> "pd.DataFrame":
    import pandas as pd

    rows = [(repeat, fold, *pair) for repeat, fold, split in splits for pair in sorted(split.items())]
    return pd.DataFrame(rows, columns=COLUMNS)


def _from_table(table: "pd.DataFrame") -> Repeats:
    """Read who is tested where. Validation patients are each target's own."""
    repeats: dict[int, dict[int, Split]] = defaultdict(lambda: defaultdict(dict))
    for repeat, fold, patient, role in zip(*(table[column].tolist() for column in COLUMNS), strict=True):
        repeats[repeat][fold][patient] = "test" if role == "test" else "train"
    return [[folds[fold] for fold in sorted(folds)] for _, folds in sorted(repeats.items())]
