"""From the files, folders and sheets that `bagflow predict` is given to one cohort."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bagflow.cohort.formats import FEATURES, ITK, NIFTI, SLIDES, is_dicom, is_slide_folder, named
from bagflow.cohort.labels import label_key
from bagflow.cohort.paths import default_id
from bagflow.cohort.sample import Sample
from bagflow.cohort.settings import Target, Variable
from bagflow.cohort.sheet import ParsedSheet, read_sheet
from bagflow.config import Config
from bagflow.errors import InputError
from bagflow.inference.model_card import ModelCard
from bagflow.readers.pictures import PICTURE_FILES
from bagflow.tasks import AnyTask
from bagflow.utils.wording import quoted

SHEETS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls")
SCAN_ENDINGS = {"slide": SLIDES, "volume": (*NIFTI, *ITK, ".hdr", ".zip"), "tiles": (".zip",)}


def read_inputs(inputs: Sequence[Path], config: Config, card: ModelCard, mpp: float | None) -> ParsedSheet:
    """Read scans and sheets as one sheet, with the model's task. `mpp` is for rows that give none."""
    inputs = [scan for path in inputs for scan in _scans_in(path, card)]
    sheets = {path: _read(path, config, card) for path in inputs if _is_sheet(path)}
    if len(inputs) == len(sheets) == 1 and mpp is None:
        return sheets[inputs[0]]
    rows: list[dict[str, object]] = []
    if card.covariates and sheets and len(sheets) < len(inputs):
        raise InputError(
            f"The model needs {quoted(card.covariates)} for every sample. List them all in sheets."
        )
    for path in inputs:
        if path not in sheets:
            patient = default_id(path.absolute()) if sheets else None
            rows.append({"path": path.absolute(), "patient_id": patient, "mpp": mpp})
        elif sheets[path].problems:
            raise InputError(*(f"{path}: {problem}" for problem in sheets[path].problems))
        else:
            rows += [_row(sample) | {"mpp": sample.scan.mpp or mpp} for sample in sheets[path].cohort.samples]
    # The joined rows are read as a sheet again, for its checks of repeated files, ids and patients.
    with TemporaryDirectory() as folder:
        with (file := Path(folder, "inputs.csv")).open("w", encoding="utf-8", newline="") as text:
            columns = dict.fromkeys(key for row in rows for key, value in row.items() if value is not None)
            writer = csv.DictWriter(text, [*columns], extrasaction="ignore", quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows(rows)
        as_written: dict[str, object] = {"columns": {}, "slides": None}
        if sheets:  # whose rows have their outcomes and clinical values by now
            named_alike = [Variable(column=name) for name in card.covariates]
            as_written |= {"clinical": None, "covariates": named_alike, "targets": {}, "decimal": "."}
        joined = _read(file, config.model_copy(update=as_written), card)
    if sheets and all(sheet.cohort.patients_assumed for sheet in sheets.values()):
        return replace(joined, cohort=joined.cohort.model_copy(update={"patients_assumed": True}))
    return joined


def _scans_in(path: Path, card: ModelCard) -> list[Path]:
    """List a folder's scans. A folder that is itself a scan, such as a DICOM series, stands for itself."""
    if not path.is_dir() or is_slide_folder(path):
        return [path]
    endings = FEATURES if card.cutting.imported else SCAN_ENDINGS[card.cutting.kind]
    entries = sorted(path.glob("[!.]*"))
    files = [entry for entry in entries if entry.is_file() and named(entry, endings)]
    if not files and any(e.is_file() and (named(e, PICTURE_FILES) or is_dicom(e)) for e in entries):
        return [path]
    # MRXS and VSI keep their pixels in a folder that is named after the slide.
    companions = {name for file in files for name in (file.stem, f"_{file.stem}_")}
    folders = (entry for entry in entries if entry.is_dir() and entry.name not in companions)
    inside = [scan for folder in folders for scan in _scans_in(folder, card)]
    if files:  # beside slides, a folder of something else is no scan
        inside = [scan for scan in inside if scan.is_file() or is_slide_folder(scan)]
    return [*files, *inside] or [path]


def _read(path: Path, config: Config, card: ModelCard) -> ParsedSheet:
    """Read a sheet for the model's outcome and covariates alone, as the config defines them if it does."""
    name = card.target or "label"
    target = config.targets.get(name) or _plain_target(card.task)
    if target and not target.unit and target.task == card.task.kind:
        target = target.model_copy(update={"unit": _kind(card.task)[1]})
    readings = card.covariate_readings
    defined = {name: reading.variable for name, reading in readings.items()}
    defined |= {variable.name or variable.column: variable for variable in config.covariates}
    settings = {
        "samples": path,
        "targets": {name: target} if target else {},
        "covariates": [defined[name] for name in card.covariates],
        "subgroups": [],
        "where": {},
        "without": {},
    }
    learnt = {name: reading.values for name, reading in readings.items()}
    sheet = read_sheet(config.model_copy(update=settings), training=False, learnt=learnt)
    cohort, problems = sheet.targets.get(name, sheet.cohort), list(sheet.problems)
    if target and (ours := _kind(card.task)) != (theirs := (target.task, target.unit or ours[1])):
        trained, given = (" in ".join(filter(None, kind)) for kind in (ours, theirs))
        problems.append(f"The model predicts {trained}, but the config's `{name}` is {given}. Correct it.")
    names = {label_key(label): label for label in card.task.classes}
    labels = {sample.label for sample in cohort.samples if isinstance(sample.label, str)}
    if foreign := sorted(label for label in labels if label_key(label) not in names):
        problems.append(
            f"The model knows the classes {quoted(card.task.classes)}, but not {quoted(foreign)}. "
            "Use its names in the sheet, or leave those labels empty."
        )
    samples = (
        s.model_copy(update={"label": names.get(label_key(s.label))}) if isinstance(s.label, str) else s
        for s in cohort.samples
    )
    notes = [*sheet.notes, *sheet.target_notes.get(name, ())]
    if unknown := [s.sample_id for s in cohort.samples if set(s.clinical.values()) == {None}]:
        notes.append(
            f"No covariate is known for {quoted(unknown)}, so the training cohort's averages stand in."
        )
    return ParsedSheet(cohort.subset(samples).model_copy(update={"task": card.task}), problems, notes)


def _plain_target(task: AnyTask) -> Target | None:
    """Expect the outcome under the headings of predictions.csv. Classes need no target: `label` is theirs."""
    kind, unit = _kind(task)
    headings = {"column": "label"} if task.columns == ("label",) else {name: name for name in task.columns}
    return None if task.classes else Target.model_validate({"task": kind, "unit": unit, **headings})


def _kind(task: AnyTask) -> tuple[str, str | None]:
    return task.kind, getattr(task, "unit", None)


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in SHEETS and path.is_file()


def _row(sample: Sample) -> dict[str, object]:
    columns = {"sample_id", "patient_id", "label", "time", "event", "site", "annotation"}
    return {**sample.clinical, **sample.scan.model_dump(), **sample.model_dump(include=columns)}
