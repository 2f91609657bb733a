"""Ten-fold cross-validation of AttMIL: bagflow's batches against torchmil's ABMIL stepped one bag at a time.

    python -m benchmarks.cross_validation TABLE [REPEATS]      # needs torchmil

Both get the same folds, layers, optimiser, schedule and epochs, on one thread. torchmil steps at DSMIL's
rate for single bags, from which ours is scaled.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.model_selection import StratifiedKFold
from torch import nn
from torchmil.models import ABMIL

from bagflow.mil.data import CONSTANT_BELOW, LARGEST_Z
from bagflow.mil.estimator import Split
from bagflow.tables.methods import NEURAL_RECIPE, estimator
from bagflow.tables.read import read_table

SINGLE_BAG_RATE = 2e-4


def with_bagflow(table, folds, seed):
    method = estimator("attmil").set_params(seed=seed)
    models = method.fit_splits(table.bags, table.labels, [Split(train) for train, _ in folds])
    return [
        model.predict([table.bags[row] for row in test])
        for model, (_, test) in zip(models, folds, strict=True)
    ]


def with_torchmil(table, folds, seed):
    torch.manual_seed(seed)
    return [torchmil_fold(table, train, test) for train, test in folds]


def torchmil_fold(table, train, test):
    known = np.vstack([table.bags[row] for row in train])
    mean, deviation = known.mean(0), np.where(known.std(0) > CONSTANT_BELOW, known.std(0), 1)
    bags = [
        torch.tensor((bag - mean) / deviation).float().clamp(-LARGEST_Z, LARGEST_Z)[None]
        for bag in table.bags
    ]
    labels = torch.tensor(table.labels)[:, None]
    layers, width = nn.Sequential(), len(mean)
    for wider in NEURAL_RECIPE["widths"]:
        layers.extend([nn.Linear(width, wider), nn.ReLU(), nn.Dropout(NEURAL_RECIPE["dropout"])])
        width = wider
    model = ABMIL(in_shape=(len(mean),), att_dim=64, feat_ext=layers)
    optimiser = torch.optim.Adam(
        model.parameters(), SINGLE_BAG_RATE, weight_decay=NEURAL_RECIPE["weight_decay"]
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, NEURAL_RECIPE["epochs"])
    for _ in range(NEURAL_RECIPE["epochs"]):
        for row in train[torch.randperm(len(train))]:
            optimiser.zero_grad()
            sum(model.compute_loss(labels[row], bags[row])[1].values()).backward()
            optimiser.step()
        schedule.step()
    model.eval()
    with torch.no_grad():
        return [int(model(bags[row]) > 0) for row in test]


def main(path, repeats="3"):
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser pays for imports
    table, seconds = read_table(Path(path)), {}
    for run in (with_bagflow, with_torchmil):
        start, accuracies = time.process_time(), []
        for seed in range(int(repeats)):
            folds = list(
                StratifiedKFold(10, shuffle=True, random_state=seed).split(table.labels, table.labels)
            )
            truth = np.concatenate([table.labels[test] for _, test in folds])
            accuracies.append(100 * np.mean(np.concatenate(run(table, folds, seed)) == truth))
        seconds[run] = (time.process_time() - start) / int(repeats)
        print(
            f"{run.__name__}: {seconds[run]:.1f} CPU s, {np.mean(accuracies):.1f} % {np.round(accuracies, 1)}"
        )
    print(f"{seconds[with_torchmil] / seconds[with_bagflow]:.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
