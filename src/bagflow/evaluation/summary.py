"""From held-out predictions to metrics with intervals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bagflow.evaluation.bootstrap import CONFIDENCE, HeldOut
from bagflow.evaluation.metrics import METRICS, Scored
from bagflow.tasks.classification import Classification

COLUMNS = ["metric", "value", "ci_low", "ci_high"]


def summarise(
    predictions: pd.DataFrame, classes: Classification, patient_of: Mapping[str, str], seed: int
) -> pd.DataFrame:
    """COLUMNS for one model: pooled over the folds of a repeat, then averaged over repeats.

    The interval resamples patients, the same ones in every repeat.
    """
    held_out = HeldOut(predictions, classes, patient_of)
    values = held_out.values(METRICS)
    # Noise only ever adds to the calibration error, so its draws do not surround the truth.
    resampled = np.array([metric is not Scored.calibration_error for metric in METRICS]) & ~np.isnan(values)
    draws = held_out.draws([m for m, wanted in zip(METRICS, resampled, strict=True) if wanted], seed, True)
    limits = np.full((2, len(METRICS)), np.nan)
    limits[:, resampled] = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=1)
    columns = (
        [m.__name__ for m in METRICS],
        values,
        np.minimum(limits[0], values),
        np.maximum(limits[1], values),
    )
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def summarise_by(
    keys: list[str],
    predictions: pd.DataFrame,
    classes: Classification,
    patient_of: Mapping[str, str],
    seed: int,
) -> pd.DataFrame:
    """`summarise` within each group of `keys`, with its number of `bags`. A blank key is in no group."""
    parts = [
        summarise(own, classes, patient_of, seed).assign(
            **dict(zip(keys, group, strict=True)), bags=own["bag_id"].nunique()
        )
        for group, own in predictions.groupby(keys, sort=False)
    ]
    table: pd.DataFrame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return table.reindex(columns=[*keys, "bags", *COLUMNS])
