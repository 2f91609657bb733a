"""Held-out predictions of a known quality."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from bagflow.tasks.classification import Classification

TWO = Classification(names=("normal", "tumour"), negative="normal", positive="tumour")
THREE = Classification(names=("a", "b", "c"))


def table(truth, probabilities, classes=TWO, **columns):
    """`probabilities` is of every class, or of the second of two."""
    names, probabilities = np.array(classes.names), np.asarray(probabilities, float)
    if probabilities.ndim == 1:
        probabilities = np.c_[1 - probabilities, probabilities]
    return pd.DataFrame(
        {"model": "m", "repeat": 0, "fold": 0, "bag_id": [f"b{n:05}" for n in range(len(truth))]}
        | {"label": names[np.asarray(truth, int)], "predicted": names[probabilities.argmax(1)]}
        | {f"p_{name}": probabilities[:, c] for c, name in enumerate(names)}
        | columns
    )


def patients(predictions, bags_each=1):
    return {bag: f"p{int(bag[1:]) // bags_each:05}" for bag in predictions["bag_id"]}


def binormal(rng, truth, auroc, bags_each=1):
    """Probabilities with this true AUROC. A patient's bags are nearly alike."""
    gap = ndtri(auroc) * np.sqrt(2)
    shared = np.repeat(rng.normal(size=len(truth) // bags_each), bags_each)
    noise = np.sqrt(0.9) * shared + np.sqrt(0.1) * rng.normal(size=len(truth))
    return expit(gap * (noise + gap * (truth - 0.5)))
