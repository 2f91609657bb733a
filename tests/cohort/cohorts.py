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
