"""Held-out predictions of a known quality."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from bagflow.tasks import Classification, Ordinal

TWO = Classification(names=("normal", "tumour"), negative="normal", positive="tumour")
THREE = Classification(names=("a", "b", "c"))
GRADES = Ordinal(names=("G1", "G2", "G3", "G4"))


def _places(count):
    return {"model": "m", "repeat": 0, "fold": 0, "bag_id": [f"b{n:05}" for n in range(count)]}


def table(truth, probabilities, classes=TWO, **columns):
    """`probabilities` is of every class, or of the second of two."""
    names, probabilities = np.array(classes.names), np.asarray(probabilities, float)
    if probabilities.ndim == 1:
        probabilities = np.c_[1 - probabilities, probabilities]
    return pd.DataFrame(
        _places(len(truth))
        | {"label": names[np.asarray(truth, int)], "predicted": names[probabilities.argmax(1)]}
        | {f"p_{name}": probabilities[:, c] for c, name in enumerate(names)}
        | columns
    )


def measurements(truth, predicted, **columns):
    answers = {"label": truth, "predicted": predicted, "training_mean": np.mean(truth)}
    return pd.DataFrame(_places(len(truth)) | answers | columns)


def risks(time, event, risk, **columns):
    risk = np.asarray(risk, float)
    answers = {"risk": risk, "risk_group": np.where(risk > 0, "high", "low"), "p_event": expit(risk)}
    return pd.DataFrame(_places(len(time)) | {"time": time, "event": event} | answers | columns)


def follow_up(rng, log_hazard, censoring=1.0):
    """Exponential times and whether they end in an event. `censoring` is the rate of being lost."""
    event, lost = rng.exponential(np.exp(-log_hazard)), rng.exponential(1 / censoring, len(log_hazard))
    return np.minimum(event, lost), event <= lost


def weighted(scored, metrics, weights):
    """The metrics by name, for one weighting of the bags and no prior."""
    values = scored.measure(metrics, np.r_[weights, np.zeros(len(scored.prior))][None])
    return dict(zip(metrics, values[:, 0], strict=True))


def patients(predictions, bags_each=1):
    return {bag: f"p{int(bag[1:]) // bags_each:05}" for bag in predictions["bag_id"]}


def binormal(rng, truth, auroc, bags_each=1):
    """Probabilities with this true AUROC. A patient's bags are nearly alike."""
    gap = ndtri(auroc) * np.sqrt(2)
    shared = np.repeat(rng.normal(size=len(truth) // bags_each), bags_each)
    noise = np.sqrt(0.9) * shared + np.sqrt(0.1) * rng.normal(size=len(truth))
    return expit(gap * (noise + gap * (truth - 0.5)))
