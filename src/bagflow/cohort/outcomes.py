"""Read a target's outcome for each row, and describe its task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bagflow.cohort.classes import read_classes
from bagflow.cohort.columns import Columns
from bagflow.cohort.labels import label_key, order_classes
from bagflow.cohort.numbers import read_numbers
from bagflow.cohort.rows import Issues, Row
from bagflow.cohort.settings import SheetSettings, Target
from bagflow.cohort.survival import read_survival
from bagflow.errors import InputError
from bagflow.tasks import AnyTask, Classification, Ordinal, Regression, Survival
from bagflow.utils.wording import listed, quoted

Outcome = str | float | tuple[float, bool] | None
"""A class, a number, or a time and an event."""


@dataclass(frozen=True)
class Outcomes:
    task: AnyTask
    values: Sequence[Outcome]
    """One for each row."""


def read_outcomes(
    target: Target, columns: Columns, setting: str, settings: SheetSettings, trained: AnyTask | None
) -> Outcomes:
    """Read the target that the config's `setting` describes. Raises InputError if it cannot be read.

    For an external cohort, `trained` is the task that the study's models learnt.
    """
    issues = columns.issues
    if target.task == "survival":
        if isinstance(trained, Survival):
            target = target.model_copy(update={"unit": trained.unit})
        follow_up, unit = read_survival(target, columns, setting, settings.decimal, issues)
        return Outcomes(Survival(unit=unit, horizon=target.horizon), follow_up)
    cells = columns.require(target.column or "", setting)
    if target.task == "regression":
        cells = cells.known(target.missing)
        numbers = read_numbers(cells, settings.decimal).by_text
        return Outcomes(Regression(), [numbers.get(text) for text in cells.texts])

    named = [name for name in (target.negative, target.positive) if name]
    cells = read_classes(
        cells, target.classes, target.missing, issues, [*named, *(trained.classes if trained else ())]
    )
    if trained:
        names = {label_key(name): name for name in trained.classes}
        if unknown := [text for text in cells.values if label_key(text) not in names]:
            raise cells.error(
                unknown,
                f", but the study's classes are {quoted(trained.classes)}. Rename them, map them under "
                "the target's `classes`, or drop their rows with `without`.",
            )
        return Outcomes(trained, [names.get(label_key(text)) for text in cells.texts])
    if issues.training and (empty := [name for name in target.classes if name not in cells.values]):
        raise InputError(
            f"No patient is of {quoted(empty)} in `{cells.heading}`. Correct the target's `classes`, or "
            "remove it there."
        )
    labels = [text or None for text in cells.texts]
    if target.task == "ordinal":
        return Outcomes(Ordinal(names=tuple(target.classes)), labels)
    # A sheet that is only predicted need not have every class.
    present = {label_key(name): name for name in (*(() if issues.training else named), *cells.values)}
    task = order_classes(list(target.classes) or list(present.values()), target, issues)
    return Outcomes(_with_threshold(task, target, settings, issues), labels)


def _with_threshold(
    task: Classification, target: Target, settings: SheetSettings, issues: Issues
) -> Classification:
    """Add the target's sensitivity and prevalence or, if it has a positive class, those of `evaluation`."""
    stated = {key: value for key in ("sensitivity", "prevalence") if (value := getattr(target, key))}
    general = {
        key: value for key in ("sensitivity", "prevalence") if (value := getattr(settings.evaluation, key))
    }
    if task.is_binary:
        return task.model_copy(update=general | stated)
    # Among several targets, the general keys are for those with two classes.
    asked = stated | (general if len(task.names) == 2 or not settings.targets else {})
    if asked and issues.training and len(task.names) > 1:
        remedy = "Set `positive`." if len(task.names) == 2 else "Merge the classes into two, or remove it."
        issues.problems.append(
            f"`{min(asked)}` needs two classes of which one is positive, and they are {quoted(task.names)}. "
            f"{remedy}"
        )
    return task


def check_one_outcome(rows: list[Row], outcomes: Outcomes, bag: str, issues: Issues) -> None:
    """A patient's samples share a bag's outcome, and always their follow-up."""
    is_survival = isinstance(outcomes.task, Survival)
    if bag == "sample" and not is_survival:
        return
    first: dict[str, Outcome] = {}
    known = [pair for pair in zip(rows, outcomes.values, strict=True) if pair[1] is not None]
    mixed = {row["patient_id"] for row, value in known if first.setdefault(row["patient_id"], value) != value}
    by_patient = defaultdict(list)
    for row, value in known:
        if row["patient_id"] and row["patient_id"] in mixed:
            by_patient[row["patient_id"]].append((row, value))
    for patient, pairs in by_patient.items():
        tally = listed(f"`{value}` ({n})" for value, n in sorted(Counter(str(v) for _, v in pairs).items()))
        issues.problem(
            (row for row, _ in pairs),
            f"patient `{patient}` has different times or events. Correct them."
            if is_survival
            else f"patient `{patient}` has the labels {tally}. "
            "Correct them or, if a label describes one sample, set `bag: sample`.",
        )


def describe(patients: Sequence[str], outcomes: Outcomes) -> str:
    """Sum up what was read, so that a user can see a wrong reading at a glance."""
    task = outcomes.task
    known = [value for _, value in set(zip(patients, outcomes.values, strict=True)) if value is not None]
    n_known = len(
        {patient for patient, value in zip(patients, outcomes.values, strict=True) if value is not None}
    )
    if not known:
        return "No patient has this outcome."
    if task.classes:
        counts = Counter(known)
        summary = listed(f"{counts[name]:,} `{name}`" for name in task.classes)
    elif isinstance(task, Survival):
        pairs = [value for value in known if isinstance(value, tuple)]
        longest = max(time for time, _ in pairs)
        n_events = sum(event for _, event in pairs)
        summary = f"{n_events:,} with the event, followed for up to {round(longest, 1):,g} {task.unit}"
    else:
        numbers = [value for value in known if isinstance(value, float)]
        summary = f"from {min(numbers):g} to {max(numbers):g}"
    lacking = len(set(patients)) - n_known
    return f"{n_known:,} patients: {summary}." + f" It is not known for {lacking:,} more." * bool(lacking)
