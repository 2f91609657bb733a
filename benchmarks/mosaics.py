"""Other outcomes on a study of mosaics, learnt from two thirds of its slides and tested on the rest.

    python -m benchmarks.mosaics results/STUDY

First the classes are renamed A and B, so that neither is the negative one. Then each focus is cut down to a
random size, and the hazard rises with what is left.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from bagflow import api
from bagflow.evaluation.lesions import Lesions
from bagflow.study.finished import finished_study


def tile_auroc(model, bags, tumours):
    return roc_auc_score(
        np.concatenate(tumours), np.concatenate([view.score for view in model.explain(bags)])
    )


def main(folder):
    torch.set_flush_denormal(True)
    slides, lesions, rng = api.open_study(folder), Lesions(finished_study(folder)), np.random.default_rng(0)
    bags, tumours = [s.features for s in slides], [lesions._truth(s.name, s.coords) for s in slides]
    train, test = np.s_[: 2 * len(bags) // 3], np.s_[2 * len(bags) // 3 :]

    names = np.array(["B" if tumour.any() else "A" for tumour in tumours])
    ensemble = api.estimator("ensemble").fit(bags[train], names[train])
    for name, model in {"ensemble": ensemble, "dsmirl": ensemble.parts_["dsmirl"]}.items():
        auroc = roc_auc_score(names[test], model.predict_proba(bags[test])[:, 1])
        print(
            f"A or B, {name}: AUROC {auroc:.3f}, tiles {tile_auroc(model, bags[test], tumours[test]):.3f}",
            flush=True,
        )

    kept = [~tumour | (rng.random(len(tumour)) < rng.uniform(0.2, 1)) for tumour in tumours]
    bags, tumours = ([x[rows] for x, rows in zip(each, kept, strict=True)] for each in (bags, tumours))
    times = rng.exponential(np.exp(-0.5 * np.array([tumour.sum() for tumour in tumours])))
    follow_up = np.column_stack([times.clip(max=1), times < 1])
    model = api.estimator("dsmirl", task="survival").fit(bags[train], follow_up[train])
    c_index = model.score(bags[test], follow_up[test])
    print(f"survival, dsmirl: C {c_index:.3f}, tiles {tile_auroc(model, bags[test], tumours[test]):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
