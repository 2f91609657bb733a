"""Read the covariates and the subgroups, each as numbers or as categories."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from bagflow.cohort.classes import read_classes
from bagflow.cohort.columns import Cells, Columns
from bagflow.cohort.dates import are_date_numbers, quoted_cells
from bagflow.cohort.headers import heading_key
from bagflow.cohort.labels import label_key
from bagflow.cohort.numbers import is_number, read_numbers
from bagflow.cohort.rows import Issues
from bagflow.cohort.sample import Cohort
from bagflow.cohort.settings import SheetSettings, Variable
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

MAX_CODES = 10
"""A column with up to this many different numbers may be codes for categories."""
MAX_RARE_CATEGORIES = 20
"""Past this many categories, a column that hardly repeats a value is ids or free text."""
OTHER_UNIT_RATIO = 6
OTHER_UNIT_VALUES = 5
"""So many numbers, all outside the study's range and so many times off, are no chance extremes."""
_SEXES = {"m": "male", "man": "male", "male": "male", "f": "female", "woman": "female", "female": "female"}

Values = Sequence[str | float | None]
Learnt = Mapping[str, Sequence[str | float]]
"""By covariate: its categories, or numbers that span its range."""


@dataclass
class Variables:
    """The covariates and subgroups, by the names that results give them."""

    values: dict[str, Values] = field(default_factory=dict)
    """One for each row."""
    covariates: dict[str, str] = field(default_factory=dict)
    """The heading that the config gives for each."""
    subgroups: dict[str, str] = field(default_factory=dict)


def read_variables(
    settings: SheetSettings, columns: Columns, study: Cohort | None, learnt: Learnt
) -> Variables:
    """Read every variable that can be read, and list the problems of the rest.

    For an external cohort, the `study` gives each variable's type and the spelling of its categories.
    For a prediction, `learnt` does.
    """
    found, issues = Variables(), columns.issues
    for setting, names in (("covariates", found.covariates), ("subgroups", found.subgroups)):
        is_subgroup = setting == "subgroups"
        for variable in getattr(settings, setting):
            name = variable.name or variable.column
            if is_subgroup and variable.column not in columns and not issues.training:
                continue
            if is_subgroup and study and f"{name} group" in study.subgroups:
                name = f"{name} group"
            try:
                if name in names:
                    raise InputError(
                        f"`{name}` is listed twice under `{setting}`. Remove one, or give it a `name`."
                    )
                trained = {sample.clinical.get(name) for sample in study.samples} - {None} if study else set()
                trained.update(learnt.get(name, ()))
                values = _read(variable, columns, setting, settings.decimal, trained)
                if settings.bag == "patient":
                    values = _one_for_each_patient(values, name, columns, join=is_subgroup)
            except InputError as error:
                issues.problems += error.problems
                continue
            if found.values.get(name, values) != values:  # Age as a covariate, and cut into subgroups
                name = f"{name} group"
            names[name], found.values[name] = variable.column, values
    return found


def _read(
    variable: Variable, columns: Columns, setting: str, decimal: str | None, trained: set[str | float | None]
) -> Values:
    typed = columns.require(variable.column, setting)
    cells, issues = typed.known(variable.missing), columns.issues
    if issues.training and not (cells.values or variable.classes):
        raise InputError(f"`{cells.heading}` is not known for any patient. Remove it from `{setting}`.")
    if variable.type or variable.classes or variable.cuts:
        is_numeric = variable.type == "number" or bool(variable.cuts)
    else:
        is_numeric = any(isinstance(value, float) for value in trained) if trained else _holds_numbers(cells)
    if not is_numeric:
        return _categories(
            typed, variable, columns, setting, {value for value in trained if isinstance(value, str)}
        )
    numbers = read_numbers(cells, decimal).by_text
    _check_unit(cells, list(numbers.values()), [v for v in trained if isinstance(v, float)], issues)
    if variable.cuts:
        cuts = sorted(set(variable.cuts))
        groups = [
            f"under {cuts[0]:g}",
            *(f"{a:g} to under {b:g}" for a, b in pairwise(cuts)),
            f"{cuts[-1]:g} and over",
        ]
        return [groups[bisect_right(cuts, numbers[text])] if text else None for text in cells.texts]
    if setting == "covariates":
        return [numbers.get(text) for text in cells.texts]
    if len(set(numbers.values())) > MAX_CODES:
        raise InputError(
            f"`{cells.heading}` holds numbers, so its subgroups need cuts, as in "
            f"`subgroups: [{{column: {variable.column}, cuts: [...]}}]`. For codes, set `type: category`."
        )
    return [f"{numbers[text]:.10g}" if text else None for text in cells.texts]


def _check_unit(cells: Cells, numbers: list[float], trained: list[float], issues: Issues) -> None:
    """Notice numbers in another unit than the study's, such as ages in days."""
    if not (numbers and trained and min(*numbers, *trained) > 0):
        return
    ratio = median(numbers) / median(trained)
    outside = min(numbers) > max(trained) or max(numbers) < min(trained)
    if outside and max(ratio, 1 / ratio) > OTHER_UNIT_RATIO:
        message = (
            f"`{cells.heading}` is about {median(numbers):.3g}, where the study's is {median(trained):.3g}."
        )
        if len(numbers) >= OTHER_UNIT_VALUES:
            raise InputError(f"{message} Give it in the study's unit.")
        issues.notes.append(f"{message} Check its unit.")


def _holds_numbers(cells: Cells) -> bool:
    """Tell measurements, among which a word is a mistake, from categories such as 1, 2, 3a and 3b."""
    numbers = [text for text in cells.values if is_number(text)]
    if heading_key(cells.heading) == "site" or any(re.fullmatch(r"0\d+", text) for text in numbers):
        return False
    words = sorted(set(cells.values) - set(numbers))
    only_bounds = all(re.fullmatch(r"[<>≤≥=]+ ?[\d.,]+", text) for text in words)
    return (
        not words
        or len(numbers) > max(MAX_CODES, len(words))
        or (only_bounds and len(numbers) > len(words) + 2)
    )


def _categories(
    cells: Cells, variable: Variable, columns: Columns, setting: str, trained: set[str]
) -> Values:
    issues = columns.issues
    cells = read_classes(cells, variable.classes, variable.missing, issues)
    if are_date_numbers(cells.heading, [float(text) for text in cells.values if text.isdecimal()]):
        raise InputError(
            f"`{cells.heading}` holds dates, which can identify a patient. Use an age or an interval."
        )
    n_known = len(
        {row["patient_id"] or row for row, text in zip(columns.rows, cells.texts, strict=True) if text}
    )
    if len(cells.values) > max(MAX_RARE_CATEGORIES, n_known / 2) and not trained:
        raise InputError(
            f"`{cells.heading}` has {len(cells.values):,} different values in {n_known:,} patients, as ids "
            "or free text would. Merge them under `classes`, or leave the column out."
        )
    is_sex = {label_key(text) for text in (*cells.values, *trained)} <= _SEXES.keys()

    def key(text: str) -> str:
        return _SEXES[label_key(text)] if is_sex else label_key(text)

    usual = {key(text): text for text in (*sorted(cells.values, key=len), *sorted(trained))}
    names = {text: usual[key(text)] for text in cells.values}
    if trained and (new := sorted(set(names.values()) - trained)):
        message = f"`{cells.heading}` has {quoted_cells(new)}, where the study has {quoted(sorted(trained))}."
        if len(new) == len(set(names.values())) and setting == "covariates":
            raise InputError(f"{message} Write them alike, or map both under the covariate's `classes`.")
        issues.notes.append(message)
    return [names.get(text) for text in cells.texts]


def _one_for_each_patient(values: Values, name: str, columns: Columns, join: bool) -> Values:
    """Give all of a patient's rows one value. With `join`, several make a group of their own."""
    patients = [row["patient_id"] or row for row in columns.rows]
    if len(set(patients)) == len(patients):
        return values
    known = defaultdict(set)
    for patient, value in zip(patients, values, strict=True):
        if value is not None:
            known[patient].add(value)
    if not join and (rows := [row for row in columns.rows if len(known.get(row["patient_id"], ())) > 1]):
        columns.issues.problem(
            rows,
            f"`{name}` differs between a patient's rows. Correct it or, if it describes a sample, set `bag: "
            "sample`.",
        )
    single = {
        patient: next(iter(several)) if len(several) == 1 else " + ".join(sorted(map(str, several)))
        for patient, several in known.items()
    }
    return [single.get(patient) for patient in patients]
