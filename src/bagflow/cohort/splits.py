"""Give a study the folds that were made elsewhere, in a column of its sheet or in files."""

from collections import defaultdict
from collections.abc import Callable, Collection
from hashlib import sha256
from typing import cast

from bagflow.cohort.barcodes import short_barcodes
from bagflow.cohort.cells import id_key, lookalike_key, values
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.joining import Joined, patient_of
from bagflow.cohort.missing import is_missing
from bagflow.cohort.paths import name_of
from bagflow.cohort.rows import ROLES, Issues, Row
from bagflow.cohort.sample import Role, Split
from bagflow.cohort.settings import Evaluation, SheetSettings
from bagflow.cohort.split_files import Roles, read_files, role_columns, roles_by_fold
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

Splits = tuple[tuple[Split, ...], ...]
"""The folds of each repeat."""


def read_splits(joined: Joined, known: set[str], settings: SheetSettings) -> Splits:
    """Return the folds that the user gave in files or in a column. A `split` column stays on the samples."""
    rows, issues, evaluation = joined.columns.rows, joined.columns.issues, settings.evaluation
    has_split, has_folds = bool(values(rows, "split")), bool(values(rows, "fold"))
    places = role_columns(joined.columns.sheet.header)
    try:
        if evaluation.splits:
            if has_split or has_folds or places:
                issues.notes.append("`evaluation.splits` replaces the sheet's own splits or folds.")
            for row in rows:
                row.cells["split"] = ""
            return _from_files(evaluation, rows, known, issues)
        if (has_folds or places) and (has_split or evaluation.hold_out == "sites"):
            issues.notes.append(
                f"The sheet's folds are not used: its {'split' if has_split else 'sites'} replace them."
            )
        elif has_folds:
            return _from_fold_column(list(map(patient_of, rows)), [row["fold"] for row in rows])
        elif places:
            return _from_role_columns(rows, places, evaluation, issues)
    except InputError as error:
        issues.problems += error.problems
    return ()


def _from_files(evaluation: Evaluation, rows: list[Row], known: Collection[str], issues: Issues) -> Splits:
    """Read `evaluation.splits` for these rows. `known` are the patients who need a fold."""
    listed = read_files(evaluation.splits)
    find_patient = _patient_finder(rows)
    names = {name for folds in listed for fold in folds for name, _ in fold}
    patients = {name: patient for name in names if (patient := find_patient(name))}
    if not patients:
        raise InputError(
            f"No id of `evaluation.splits`, such as {quoted_cells(sorted(names)[:2])}, is a sample or a "
            "patient of the sheet. Name the files that were made for this sheet."
        )
    if foreign := sorted(names - patients.keys()):
        issues.notes.append(f"The given folds list {quoted_cells(foreign)}, which this study does not have.")
    repeats = [
        [_by_patient([(patients[name], role) for name, role in fold if name in patients]) for fold in folds]
        for folds in listed
    ]
    return _completed(_as_repeats(repeats, evaluation, issues), known, issues)


def _from_fold_column(patients: list[str], folds: list[str]) -> Splits:
    """Read the fold in which each row is tested."""
    return (tuple(map(_by_patient, roles_by_fold(list(zip(patients, folds, strict=True))))),)


def _from_role_columns(rows: list[Row], places: list[int], evaluation: Evaluation, issues: Issues) -> Splits:
    folds = [[(patient_of(row), row.raw[at]) for row in rows] for at in places]
    return _as_repeats([list(map(_by_patient, folds))], evaluation, issues)


def _by_patient(roles: Roles) -> Split:
    split: Split = {}
    divided = set()
    for patient, text in roles:
        if (role := ROLES.get(text.casefold())) is None:
            if not is_missing(text):
                raise InputError(
                    f"The given folds have the role {quoted_cells([text])}. Write train, val or test."
                )
        elif split.setdefault(patient, cast(Role, role)) != role:
            divided.add(patient)
    if divided:
        raise InputError(
            f"The given folds put the samples of {quoted(sorted(divided))} on both sides, so a model would "
            "be tested on a patient whom it learnt from. Keep each patient together, or let bagflow make "
            "the folds."
        )
    return split


def _patient_finder(rows: list[Row]) -> Callable[[str], str | None]:
    """Match ids to samples or patients, also where pandas has turned 007 into 7.0."""
    exact: dict[str, set[str]] = defaultdict(set)
    alike: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for row in rows:
        patient, file = patient_of(row), name_of(row["path"])
        for name in {patient, row["sample_id"], file, *short_barcodes(file)}:
            exact[id_key(name)].add(patient)
            alike[lookalike_key(name)].add(patient)

    def find_patient(name: str) -> str | None:
        found = (
            exact.get(id_key(name))
            or exact.get(id_key(name_of(name)))
            or alike.get(lookalike_key(name), set())
        )
        if len(found) > 1:
            raise InputError(
                f"`{name}` in the given folds could be any of the patients {quoted(sorted(found))}."
            )
        return next(iter(found), None)

    return find_patient


def _as_repeats(repeats: list[list[Split]], evaluation: Evaluation, issues: Issues) -> Splits:
    """A repeat tests each patient once, so folds whose test sets overlap are repeats of one fold each."""
    if any(len(tested := _tested(folds)) > len(set(tested)) for folds in repeats):
        repeats = [[split] for folds in repeats for split in folds]
        if evaluation.repeats < len(repeats):
            raise InputError(
                f"The {len(repeats)} given splits test some of the same patients, so each is a repeat and "
                f"not a fold. Set `evaluation: {{repeats: {len(repeats)}}}`, or give fewer."
            )
    if len({len(folds) for folds in repeats}) > 1:
        raise InputError("The given repeats have different numbers of folds. Give each the same.")
    if evaluation.repeats < len(repeats):
        issues.notes.append(
            f"{len(repeats)} repeats are given, and `evaluation.repeats` uses the first {evaluation.repeats}."
        )
    return tuple(map(tuple, repeats[: evaluation.repeats]))


def _tested(folds: Collection[Split]) -> list[str]:
    return [patient for split in folds for patient, role in split.items() if role == "test"]


def _completed(repeats: Splits, known: Collection[str], issues: Issues) -> Splits:
    """Add new patients to a cross-validation, each by its id alone, so that nobody else moves."""
    listed = {patient for folds in repeats for split in folds for patient in split}
    new = sorted(set(known) - listed)
    if not new or any(len(folds) == 1 or set(_tested(folds)) != listed for folds in repeats):
        return repeats
    issues.notes.append(f"The given folds lack {quoted(new)}, who are each added to one. Nobody else moves.")
    for repeat, folds in enumerate(repeats):
        for patient in new:
            tested_in = int.from_bytes(sha256(f"{repeat}{patient}".encode()).digest()) % len(folds)
            for fold, split in enumerate(folds):
                split[patient] = "test" if fold == tested_in else "train"
    return repeats
