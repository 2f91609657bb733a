"""From the files and sheets that `bagflow predict` is given to one cohort."""

import csv
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from bagflow.cohort.labels import label_key
from bagflow.cohort.paths import default_id
from bagflow.cohort.sample import Cohort, Sample
from bagflow.cohort.sheet import ParsedSheet, read_sheet
from bagflow.config import Config
from bagflow.errors import InputError
from bagflow.tasks.classification import Classification
from bagflow.utils.wording import quoted

SHEETS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls")


def read_inputs(
    inputs: Sequence[Path], config: Config, task: Classification, mpp: float | None
) -> ParsedSheet:
    """Read scans and sheets as one sheet, whose labels are spelt as the model's."""
    if len(inputs) == 1 and _is_sheet(inputs[0]) and mpp is None:
        return _relabelled(_read(inputs[0], config), task)
    rows: list[dict[str, object]] = []
    for path in inputs:
        if not _is_sheet(path):
            patient = default_id(path.absolute()) if any(map(_is_sheet, inputs)) else None
            rows.append({"path": path.absolute(), "patient_id": patient, "mpp": mpp})
        elif (sheet := _read(path, config)).problems:
            raise InputError(*(f"{path}: {problem}" for problem in sheet.problems))
        else:
            rows += [_row(sample) | {"mpp": sample.scan.mpp or mpp} for sample in sheet.cohort.samples]
    # The joined rows are read as a sheet again, for its checks of repeated files, ids and patients.
    with TemporaryDirectory() as folder:
        with (joined := Path(folder, "inputs.csv")).open("w", encoding="utf-8", newline="") as file:
            columns = dict.fromkeys(key for row in rows for key, value in row.items() if value is not None)
            writer = csv.DictWriter(file, [*columns], extrasaction="ignore", quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows(rows)
        return _relabelled(_read(joined, config.model_copy(update={"columns": {}, "slides": None})), task)


def _read(sheet: Path, config: Config) -> ParsedSheet:
    return read_sheet(config.model_copy(update={"samples": sheet}), training=False)


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in SHEETS and path.is_file()


def _row(sample: Sample) -> dict[str, object]:
    return sample.scan.model_dump() | sample.model_dump(
        exclude={"scan", "bag_id", "split", "clinical", "lesion_classes"}
    )


def _relabelled(sheet: ParsedSheet, task: Classification) -> ParsedSheet:
    names, problems = {label_key(name): name for name in task.names}, list(sheet.problems)
    samples = tuple(
        s.model_copy(update={"label": s.label and names.get(label_key(s.label))})
        for s in sheet.cohort.samples
    )
    if foreign := [name for name in sheet.cohort.task.names if label_key(name) not in names]:
        problems.append(
            f"The model knows the classes {quoted(task.names)}, but not {quoted(foreign)}. "
            "Use its names in the sheet, or leave those labels empty."
        )
    return ParsedSheet(Cohort(samples=samples, task=task), problems, sheet.notes)
