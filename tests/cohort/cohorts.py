import csv

from bagflow.cohort.sample import Cohort, ImageSource, Sample
from bagflow.tasks.classification import Classification


def column(reading, name):
    assert reading.problems == []
    return [getattr(sample, name) for sample in reading.cohort.samples]


def only_problem(reading):
    assert len(reading.problems) == 1, reading.problems
    return reading.problems[0]


def cohort_of(rows, extra="split"):
    """From tuples of patient, label and perhaps one more column."""
    samples = [
        Sample(
            sample_id=f"s{number:04}",
            patient_id=patient,
            bag_id=patient,
            scan=ImageSource(path=f"{number}.svs"),
            label=label,
            **dict.fromkeys([extra] * len(rest), *rest),
        )
        for number, (patient, label, *rest) in enumerate(rows)
    ]
    return Cohort(samples=samples, task=Classification(names=sorted({s.label for s in samples} - {None})))


def write_table(path, columns, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def write_sheet(path, columns):
    """Write a table, and an empty file for each of its paths."""
    for name in columns["path"]:
        (path.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (path.parent / name).touch()
    return write_table(path, columns)


def outcomes(reading, target="t"):
    """Return a target's outcomes in the order of the `study` fixture's rows."""
    assert reading.problems == []
    cohort = reading.targets[target]
    samples = sorted(cohort.samples, key=lambda sample: int(sample.sample_id[1:]))
    return [cohort.task.outcome(sample) if sample.has_outcome else None for sample in samples]
