"""Turn a sheet and its clinical table into a cohort, with every problem listed at once."""

from dataclasses import dataclass, field, replace

from bagflow.cohort.cells import tidy
from bagflow.cohort.headers import heading_key
from bagflow.cohort.joining import Joined, join, patient_of
from bagflow.cohort.leaks import check_leaks
from bagflow.cohort.outcomes import Outcome, Outcomes, check_one_outcome, describe, read_outcomes
from bagflow.cohort.patients import check_patients
from bagflow.cohort.proxies import proxy_notes
from bagflow.cohort.rows import Issues, Row, at_rows
from bagflow.cohort.sample import Cohort, Sample
from bagflow.cohort.scans import locate, repeated_rows
from bagflow.cohort.settings import Column, ExternalCohort, SheetSettings, Target
from bagflow.cohort.splits import read_splits
from bagflow.cohort.variables import Learnt, Variables, read_variables
from bagflow.errors import InputError
from bagflow.tasks import AnyTask, Classification

NO_TASK = Classification(names=())


@dataclass(frozen=True)
class ParsedSheet:
    cohort: Cohort
    """The rows that have their files and an id of their own. To be run only if there are no problems."""
    problems: list[str]
    notes: list[str]
    targets: dict[str, Cohort] = field(default_factory=dict)
    """With `targets`: the same samples for each, with its outcome and task. `cohort` then has no outcome."""
    target_notes: dict[str, list[str]] = field(default_factory=dict)
    """The notes that concern one target, which are not among `notes`."""


def read_sheet(settings: SheetSettings, training: bool = True, learnt: Learnt | None = None) -> ParsedSheet:
    """Read the sheet and list its problems, without raising. Config paths start at the working directory.

    Without `training`, the sheet is only predicted: it needs no outcomes and no folds. Its covariates
    are then read like the values that the model has `learnt`.
    """
    return parse(settings, Issues(training=training), learnt=learnt)


def parse(
    settings: SheetSettings,
    issues: Issues,
    external: ExternalCohort | None = None,
    study: ParsedSheet | None = None,
    learnt: Learnt | None = None,
) -> ParsedSheet:
    """Read a sheet. An `external` cohort's is read with the tasks and variables of its `study`."""
    try:
        cohort, targets = _read_cohorts(join(settings, issues, external), settings, study, learnt or {})
    except InputError as error:
        issues.problems += error.problems
        cohort = Cohort(samples=(), task=NO_TASK)
        targets = dict.fromkeys(settings.targets, cohort)
    problems, notes = (list(dict.fromkeys(lines)) for lines in (issues.problems, issues.notes))
    return ParsedSheet(cohort, problems, notes, targets, issues.target_notes)


def _read_cohorts(
    joined: Joined, settings: SheetSettings, study: ParsedSheet | None, learnt: Learnt
) -> tuple[Cohort, dict[str, Cohort]]:
    rows, issues = joined.columns.rows, joined.columns.issues
    tidy(rows, issues)
    located = locate(rows, joined.finder, issues)
    usable = set(located) - repeated_rows(rows, located, issues)
    check_patients(rows, issues)
    outcomes = {name: _read_target(name, joined, settings, study) for name in settings.targets or [None]}
    variables = read_variables(settings, joined.columns, study.cohort if study else None, learnt)
    labelled = {
        name: [row for row, value in zip(rows, found.values, strict=True) if value is not None]
        for name, found in outcomes.items()
    }
    if any(labelled.values()):
        check_leaks(joined, [found.values for found in outcomes.values()], settings)
    if not settings.targets and labelled[None] and (unlabelled := set(rows) - set(labelled[None])):
        issues.training_note(
            f"{at_rows(row.number for row in unlabelled)}no label, so neither trained on nor tested."
        )
    known = {row for some in labelled.values() for row in some}
    # A target's folds must not depend on which patients the other targets have.
    splits = (
        read_splits(joined, set(map(patient_of, rows if settings.targets else known)), settings)
        if issues.training
        else ()
    )

    order = sorted((at for at, row in enumerate(rows) if row in usable), key=lambda at: rows[at]["sample_id"])
    samples = [
        _sample(rows[at], {name: column[at] for name, column in variables.values.items()}, settings)
        for at in order
    ]
    shared = Cohort(
        samples=(),
        task=NO_TASK,
        patients_assumed=not joined.patients_named,
        separate_ids=study is not None,
        splits=splits,
    ).subset(samples)

    def cohort_of(name: str | None, headings: list[str | None]) -> Cohort:
        found, fields = outcomes[name], _variables_for(variables, headings)
        names = [*fields["covariates"], *fields["subgroups"]]
        with_outcomes = (
            _for_target(s, found.values[at], names) for s, at in zip(samples, order, strict=True)
        )
        flow = joined.flow_for(labelled[name])
        cohort = shared.subset(with_outcomes).model_copy(update={"task": found.task, "flow": flow, **fields})
        _notes_of(name, issues).extend(proxy_notes(cohort) if issues.training else [])
        return cohort

    if not settings.targets:
        return cohort_of(None, [joined.label]), {}
    cohort = shared.model_copy(update={"flow": joined.flow_for(known), **_variables_for(variables, [])})
    return cohort, {name: cohort_of(name, [*target.headings]) for name, target in settings.targets.items()}


def _read_target(
    name: str | None, joined: Joined, settings: SheetSettings, study: ParsedSheet | None
) -> Outcomes:
    """Read a target or, if it has no name, the label. One that cannot be read has no outcomes."""
    columns, issues = joined.columns, joined.columns.issues
    trained: AnyTask | None = (study.targets[name] if name else study.cohort).task if study else None
    trained = None if trained == NO_TASK else trained  # the study's own problems say why
    unknown = Outcomes(trained or NO_TASK, [None] * len(columns.rows))
    if name:
        target = settings.targets[name]
    elif joined.label:
        target = Target(column=joined.label, negative=settings.negative, positive=settings.positive)
    else:
        return unknown
    found = Issues(training=issues.training)
    try:
        if issues.training or any(heading in columns for heading in target.headings):
            unknown = read_outcomes(
                target, replace(columns, issues=found), f"targets.{name}", settings, trained
            )
            check_one_outcome(columns.rows, unknown, settings.bag, found)
            found.notes += [describe(list(map(patient_of, columns.rows)), unknown)] if name else []
        elif study:
            found.notes.append(
                f"No column is headed `{target.headings[0]}`, so it is predicted but not scored. "
                "If this cohort heads it otherwise, say so under `headings`."
            )
    except InputError as error:
        found.problems += error.problems
    prefix = f"Target `{name}`. " if name else ""
    issues.problems += [prefix + problem for problem in found.problems]
    _notes_of(name, issues).extend(prefix + note for note in found.notes)
    return unknown


def _notes_of(target: str | None, issues: Issues) -> list[str]:
    return issues.target_notes.setdefault(target, []) if target else issues.notes


def _variables_for(variables: Variables, headings: list[str | None]) -> dict[str, tuple[str, ...]]:
    """List the covariates and subgroups, less those that are read from the outcome's own columns."""
    keys = {heading_key(heading) for heading in headings if heading}
    return {
        kind: tuple(name for name, heading in names.items() if heading_key(heading) not in keys)
        for kind, names in (("covariates", variables.covariates), ("subgroups", variables.subgroups))
    }


def _for_target(sample: Sample, outcome: Outcome, variables: list[str]) -> Sample:
    fields = {"time": outcome[0], "event": outcome[1]} if isinstance(outcome, tuple) else {"label": outcome}
    return sample.model_copy(
        update={"clinical": {name: sample.clinical[name] for name in variables}, **fields}
    )


def _sample(row: Row, clinical: dict[str, str | float | None], settings: SheetSettings) -> Sample:
    patient = patient_of(row)
    return Sample.model_validate(
        {
            "sample_id": row["sample_id"],
            "patient_id": patient,
            "bag_id": patient if settings.bag == "patient" else row["sample_id"],
            "scan": _filled(row, "path", "mpp", "roi", "series"),
            "clinical": clinical,
            **_filled(row, "split", "site", "annotation"),
            "lesion_classes": settings.lesion_classes if row["annotation"] else (),
        }
    )


def _filled(row: Row, *columns: Column) -> dict[str, str]:
    return {column: row[column] for column in columns if row[column]}
