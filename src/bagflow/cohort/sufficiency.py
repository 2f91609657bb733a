"""Say why a cohort has too few patients, classes or events to be trained on and tested."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bagflow.cohort.labels import is_typo
from bagflow.cohort.sample import Cohort, Split
from bagflow.tasks import Classification, Ordinal, Survival
from bagflow.utils.wording import counted, quoted

MIN_AT_HORIZON = 10
MAX_NUMBERED_CLASSES = 10
"""More classes than this, all of them numbers and some rare, are probably measurements."""
MIN_TRAINING = 2
"""The fewest events, values or patients of a grade that a model can learn from."""


def outcome_problems(cohort: Cohort) -> list[str]:
    """List what is wrong with the outcomes, however patients are held out."""
    task, samples = cohort.task, cohort.with_outcome
    if not samples:
        if task.classes or not isinstance(task, Classification):
            return ["No sample has an outcome. Check the target's columns and its `missing`."]
        return [
            "No sample has a label. Add a `label` column, or name yours as in `columns: {label: Diagnosis}`."
        ]
    if isinstance(task, Survival):
        return _follow_up_problems(cohort, task)
    if len(labels := {str(sample.label) for sample in samples}) == 1:
        needed = "samples of at least two classes" if task.classes else "values that differ"
        return [f"Every label is {quoted(labels)}. Training needs {needed}."]
    return []


def scarcity_problems(cohort: Cohort, folds: int) -> list[str]:
    """List what there is too little of to give each fold of a cross-validation some."""
    if not cohort.task.classes:
        noun, patients = _informative(cohort)
        if len(patients) >= folds:
            return []
        return [
            f"There are {len(patients)} {noun}, too few for {folds} folds. Add patients, or use fewer folds."
        ]
    counts = Counter({name: len(patients) for name, patients in _patients_by_class(cohort).items()})
    # A rare grade is learnt along with its neighbours, so it need not be in every fold.
    needed = MIN_TRAINING if isinstance(cohort.task, Ordinal) else folds
    rare = [name for name in sorted(counts) if counts[name] < needed]
    if (
        rare
        and len(counts) > MAX_NUMBERED_CLASSES
        and all(name.strip("-+0123456789.,e") == "" for name in counts)
    ):
        return [
            f"The labels are {len(counts):,} different numbers, too many to be classes. To predict a "
            "measurement, set `targets: {NAME: {task: regression, column: HEADING}}`."
        ]
    return [_too_few(name, counts, folds) for name in rare]


def split_problems(cohort: Cohort, repeats: Sequence[Sequence[Split]]) -> list[str]:
    """List what the first fold that cannot be trained or tested lacks."""
    task, classes = cohort.task, _patients_by_class(cohort)
    noun, informative = _informative(cohort)
    for folds in repeats:
        for number, split in enumerate(folds):
            place = f" in fold {number}" if len(folds) > 1 else ""
            training = {patient for patient, role in split.items() if role == "train"}
            problems = []
            if "test" not in split.values():
                remedy = "Give it some" if place else "Mark some, or remove the column to cross-validate"
                problems.append(f"No labelled row's split is `test`{place}. {remedy}.")
            if untrained := sorted(
                name for name, patients in classes.items() if training.isdisjoint(patients)
            ):
                problems.append(
                    f"No row of {quoted(untrained)} has the split `train`{place}. Every class needs some."
                )
            if not task.classes and len(training & informative) < MIN_TRAINING:
                problems.append(
                    f"Fewer than {MIN_TRAINING} {noun} are left for training{place}. Add patients."
                )
            problems += [
                f"Class `{name}` has 1 patient, too few to train and test. Correct the label, or add "
                "patients."
                for name, patients in sorted(classes.items())
                if len(patients) == 1
            ]
            if isinstance(task, Classification) and task.sensitivity:
                found = sum(split.get(p, "test") != "test" for p in classes.get(str(task.positive), ()))
                if found < task.positives_needed:
                    problems.append(
                        f"A sensitivity of {task.sensitivity:g} needs {task.positives_needed} "
                        f"`{task.positive}` patients to set its threshold, and {found} are left for "
                        f"training{place}. Lower it, or add patients."
                    )
            if problems:
                return problems
    return []


def _patients_by_class(cohort: Cohort) -> dict[str, set[str]]:
    patients = defaultdict(set)
    for sample in cohort.samples if cohort.task.classes else ():
        if sample.has_outcome:
            patients[str(sample.label)].add(sample.patient_id)
    return patients


def _informative(cohort: Cohort) -> tuple[str, set[str]]:
    """Return what a task without classes learns from, and the patients who provide it."""
    patients = {s.patient_id for s in cohort.samples if s.has_outcome and s.event is not False}
    return "events" if isinstance(cohort.task, Survival) else "patients with a value", patients


def _follow_up_problems(cohort: Cohort, task: Survival) -> list[str]:
    follow_up = {s.patient_id: (s.time, s.event) for s in cohort.samples if s.time is not None}.values()
    if not any(event for _, event in follow_up):
        return ["No patient has the event. Check the target's `event` and `event_values`."]
    if task.horizon is None:
        return []
    horizon = f"the horizon of {task.horizon:g} {task.unit}"
    if (followed := sum(time > task.horizon for time, _ in follow_up)) < MIN_AT_HORIZON:
        return [
            f"Only {followed} patients are followed past {horizon}, and {MIN_AT_HORIZON} are needed to "
            "judge a prediction for then. Set an earlier `horizon`, or none."
        ]
    if not any(event and time <= task.horizon for time, event in follow_up):
        return [f"No event comes before {horizon}. Set a later `horizon`, in {task.unit}."]
    return []


def _too_few(name: str, counts: Counter[str], folds: int) -> str:
    count = counts[name]
    meant = [other for other, n in counts.most_common() if n >= folds and is_typo(name, other)]
    return (
        f"Class `{name}` has {counted(count, 'patient')}, too few for {folds} folds. "
        + "".join(f"Is it a slip for `{other}`? " for other in meant[:1])
        + "Add patients, merge it with another under a target's `classes`, or drop it with `without`"
        + (f", or set `evaluation: {{folds: {count}}}`." if count > 1 else ".")
    )
