"""How long it takes to join a large clinical table and read three targets, beside a bare merge in pandas.

    python -m benchmarks.clinical [--patients N] [--slides N]

The table is generated, and the slides are empty files. Times are CPU seconds.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd

from bagflow.cohort.settings import SheetSettings
from bagflow.cohort.sheet import read_sheet

TARGETS = {
    "os": {"task": "survival", "time": "days", "event": "status"},
    "grade": {"task": "ordinal", "column": "grade", "classes": ["G1", "G2", "G3"]},
    "age": {"task": "regression", "column": "age"},
}


def write_tables(folder, n_patients, n_slides):
    rng = np.random.default_rng(0)
    patients = [f"P{number:07}" for number in range(n_patients)]
    columns = {
        "patient_id": patients,
        "days": rng.integers(1, 4000, n_patients),
        "status": rng.choice(["Alive", "Dead"], n_patients),
        "grade": rng.choice(["G1", "G2", "G3", "[Not Available]"], n_patients),
        "age": rng.integers(20, 90, n_patients),
        "sex": rng.choice(["F", "M"], n_patients),
    }
    unused = {f"marker {number}": rng.random(n_patients).round(2) for number in range(10)}
    pd.DataFrame(columns | unused).to_csv(folder / "clinical.csv", index=False)
    paths = [f"{patient}.svs" for patient in patients[:n_slides]]
    for path in paths:
        (folder / path).touch()
    pd.DataFrame({"path": paths, "patient_id": patients[:n_slides]}).to_csv(
        folder / "slides.csv", index=False
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=200_000)
    parser.add_argument("--slides", type=int, default=10_000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        slides, clinical = Path(name, "slides.csv"), Path(name, "clinical.csv")
        write_tables(Path(name), arguments.patients, arguments.slides)
        start = process_time()
        pd.read_csv(slides, dtype=str).merge(pd.read_csv(clinical, dtype=str))
        merged = process_time()
        sheet = read_sheet(
            SheetSettings(samples=slides, clinical=clinical, targets=TARGETS, covariates=["age", "sex"])
        )
        read = process_time()
    assert not sheet.problems, sheet.problems
    print(f"bagflow: {read - merged:.1f} s; pandas, with no checks: {merged - start:.1f} s")


if __name__ == "__main__":
    main()
