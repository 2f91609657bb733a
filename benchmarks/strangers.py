"""How many patients `far_from_training` flags, of the training organ and of others.

    python -m benchmarks.strangers DATA TRAINING OTHER...

DATA is as for benchmarks.real_patients. The training organ is held out by patient, and then by site.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import GroupKFold

from bagflow.inference.model_card import FAR_FACTOR
from bagflow.inference.out_of_distribution import Ellipsoid, subsample


def patients_of(folder):
    """Return each patient's samples, and site."""
    rows = pd.read_csv(folder / "sheet.csv", dtype=str).groupby("patient_id")
    samples = [[subsample(torch.load(folder / path).numpy()) for path in paths] for _, paths in rows["path"]]
    return samples, rows["site"].first().to_numpy()


def flags(known, patients):
    return [max(map(known.distance, samples)) > FAR_FACTOR for samples in patients]


def main(data, training, *others):
    patients, sites = patients_of(Path(data, training))
    for name, groups in (("patients", np.arange(len(sites))), ("sites", sites)):
        flagged = []
        for train, test in GroupKFold(5, shuffle=True, random_state=0).split(sites, groups=groups):
            flagged += flags(Ellipsoid.of([patients[n] for n in train]), [patients[n] for n in test])
        print(f"{training}, held-out {name}: {np.mean(flagged):.1%}")
    known = Ellipsoid.of(patients)
    for other in others:
        print(f"{other}: {np.mean(flags(known, patients_of(Path(data, other))[0])):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
