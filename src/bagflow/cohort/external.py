"""Read an external cohort as its study was read, and find patients who are in both."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from bagflow.cohort.barcodes import patient_in_name
from bagflow.cohort.cells import lookalike_key
from bagflow.cohort.rows import Issues
from bagflow.cohort.sample import Cohort, Sample
from bagflow.cohort.settings import SheetSettings
from bagflow.cohort.sheet import ParsedSheet, parse
from bagflow.utils.wording import quoted


def read_external(settings: SheetSettings, name: str, study: ParsedSheet) -> ParsedSheet:
    """Read the cohort `settings.external[name]`, and list its problems without raising.

    It gets the tasks, covariates and subgroups of the `study`, which `read_sheet(settings)` returned.
    A patient who is in both is a problem. Every message starts with the cohort's name.
    """
    external = settings.external[name]
    its_own = {
        key: getattr(external, key)
        for key in ("samples", "clinical", "slides", "where", "without", "decimal")
    }
    its_own["columns"] = settings.columns | external.columns
    if external.samples == settings.samples:  # part of the study's own sheet
        its_own |= {key: its_own[key] or getattr(settings, key) for key in ("clinical", "slides", "decimal")}
        its_own["patient_pattern"] = external.patient_pattern or settings.patient_pattern
    else:
        its_own["patient_pattern"] = external.patient_pattern
    if (table := its_own["clinical"]) and settings.clinical and table.path == settings.clinical.path:
        its_own["clinical"] = settings.clinical.model_copy(update=table.model_dump(exclude_none=True))

    issues = Issues(training=False)
    if (settings.where or settings.without) and not (external.where or external.without):
        issues.notes.append("The study's `where` and `without` do not apply here, so every row is kept.")
    sheet = parse(settings.model_copy(update=its_own), issues, external, study)
    problems = sheet.problems + _overlap_problems(study.cohort, sheet.cohort, external.separate_ids)
    return replace(
        sheet,
        problems=[f"External cohort `{name}`. {problem}" for problem in problems],
        notes=[f"External cohort `{name}`. {note}" for note in sheet.notes],
        target_notes={
            target: [f"External cohort `{name}`. {note}" for note in notes]
            for target, notes in sheet.target_notes.items()
        },
    )


def _overlap_problems(study: Cohort, external: Cohort, separate_ids: bool) -> list[str]:
    seen = {mark for sample in study.samples for mark in _marks(sample)}
    certain = {sample.patient_id for sample in external.samples if not seen.isdisjoint(_marks(sample))}
    ids = set() if separate_ids else {lookalike_key(sample.patient_id) for sample in study.samples}
    namesakes = {sample.patient_id for sample in external.samples if lookalike_key(sample.patient_id) in ids}
    if not (shared := certain | namesakes):
        return []
    return [
        f"{len(shared):,} of its patients are in the study too, so its models would be tested on patients "
        f"whom they learnt from: {quoted(sorted(shared))}. Drop them from one cohort, with `where` or "
        "`without`."
        + " If each cohort numbers its own patients, set `separate_ids: true` for this one."
        * (not certain)
    ]


def _marks(sample: Sample) -> Iterator[Hashable]:
    """Yield what tells a patient in any cohort: the file itself, and a barcode in a name."""
    status = sample.scan.path.stat()
    yield status.st_dev, status.st_ino or sample.scan.path, sample.scan.roi, sample.scan.series
    yield from filter(
        None, map(patient_in_name, (sample.patient_id, sample.sample_id, sample.scan.path.name))
    )
