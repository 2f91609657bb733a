"""Read the layouts in which other tools, and earlier studies, store their folds."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bagflow.cohort.cells import clean
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.headers import Header, find_header, no_header
from bagflow.cohort.labels import label_key
from bagflow.cohort.missing import is_missing
from bagflow.cohort.rows import HEADINGS, ROLES, count_split_columns, unstack_splits
from bagflow.cohort.table import read_tables
from bagflow.errors import InputError
from bagflow.utils.files import natural_order

Roles = list[tuple[str, str]]
"""One fold, as pairs of an id and its role."""

MAX_FOLDS = 100
_SPLIT_FILE = re.compile(r"(splits?|folds?)_?\d*\.csv", re.IGNORECASE)
_ROLE_COLUMN = re.compile(r"(fold|split)\d+")


def read_files(paths: list[Path]) -> list[list[Roles]]:
    """Return the folds of each repeat. Several files are the folds of one."""
    files = [_read_file(path) for path in _files(paths)]
    return files[0] if len(files) == 1 else [[fold for file in files for folds in file for fold in folds]]


def role_columns(header: Header) -> list[int]:
    """Find columns such as fold_0 and fold_1 that each say train, val or test, as Patho-Bench's do."""
    return [
        at
        for at, key in enumerate(header.keys)
        if _ROLE_COLUMN.fullmatch(key) and any(cells[at].casefold() in ROLES for _, cells in header.body())
    ]


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in map(Path.expanduser, paths):
        if not path.is_dir():
            yield path
        elif found := [file for file in path.iterdir() if _SPLIT_FILE.fullmatch(file.name)]:
            yield from sorted(found, key=lambda file: natural_order(file.name))
        else:
            raise InputError(
                f"{path} has no file such as folds.csv or splits_0.csv. Correct `evaluation.splits`."
            )


def _read_file(path: Path) -> list[list[Roles]]:
    def places(header: Header) -> list[list[int]]:
        ids = (*HEADINGS["sample_id"], *HEADINGS["patient_id"], *HEADINGS["path"], "bag_id", "id")
        return [header.find(*headings) for headings in (ids, ["repeat"], HEADINGS["fold"], ["role", "split"])]

    def score(header: Header) -> int:
        ids, _, fold, role = places(header)
        return (
            2
            if ids and (fold or role or any(map(_ROLE_COLUMN.fullmatch, header.keys)))
            else count_split_columns(header)
        )

    tables = read_tables(path, "evaluation.splits")
    if not (header := find_header(path, tables, score, "Hide all but one.")):
        remedy = "Name a study's folds.csv, or CLAM's or TransMIL's split files, as `evaluation.splits`."
        raise no_header(path, tables, "`train` and `test`, or an id and `fold`", remedy)
    header = unstack_splits(header) if count_split_columns(header) else header
    found = places(header)
    rows = [[clean(cells[at[0]]) if at else "" for at in found] for _, cells in header.body()]
    if columns := role_columns(header):
        return [[[(clean(cells[found[0][0]]), cells[at]) for _, cells in header.body()] for at in columns]]
    repeats: dict[str, dict[str, Roles]] = defaultdict(lambda: defaultdict(list))
    for name, repeat, fold, role in rows:
        if name:
            repeats[repeat][fold if found[3] else ""].append((name, role if found[3] else fold))
    ordered = [repeats[repeat] for repeat in sorted(repeats, key=natural_order)]
    if not found[3]:
        return [roles_by_fold(folds[""]) for folds in ordered]
    return [[folds[fold] for fold in sorted(folds, key=natural_order)] for folds in ordered]


def roles_by_fold(pairs: list[tuple[str, str]]) -> list[Roles]:
    """Turn each id's fold into each fold's roles."""
    pairs = [(name, label_key(fold)) for name, fold in pairs if fold.startswith("-") or not is_missing(fold)]
    folds = sorted({fold for _, fold in pairs}, key=natural_order)
    if folds and all(fold in ROLES for fold in folds):
        return [pairs]
    numbers = {
        re.sub(r"\D", "", fold).lstrip("0") or "0" for fold in folds if re.fullmatch(r"[a-z]*[-_]?\d+", fold)
    }
    is_plain = len(numbers) == len(folds) or all(fold.isalpha() and fold not in ROLES for fold in folds)
    if not (is_plain and 2 <= len(folds) <= MAX_FOLDS) or any(fold.startswith("-") for fold in folds):
        raise InputError(
            f"The folds are {quoted_cells(folds) or 'blank'}. Give each patient the number of the one fold "
            "that tests them, from 0 or 1 up. If the column means something else, rename it."
        )
    return [[(name, "test" if given == fold else "train") for name, given in pairs] for fold in folds]
