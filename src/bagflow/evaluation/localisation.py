"""How well instance scores agree with a pathologist's outlines."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from bagflow.evaluation.metrics import auroc
from bagflow.readers.base import Positions


def inside(outline: BaseGeometry, corners: Positions, extent: float) -> NDArray[np.bool_]:
    """Whether at least half of each tile lies in the outline."""
    tiles = shapely.box(*corners.T, *(corners + extent).T)
    shapely.prepare(outline)
    result = np.asarray(shapely.contains(outline, tiles))
    on_edge = shapely.intersects(outline, tiles) & ~result
    result[on_edge] = shapely.area(shapely.intersection(outline, tiles[on_edge])) >= extent**2 / 2
    return result


def localisation(tiles: pd.DataFrame) -> pd.DataFrame:
    """`metric, value` from `repeat, sample_id, lesion, probability, representative`, averaged over repeats.

    Representatives are judged only if the model leaves some tiles out.
    """
    selects = not tiles["representative"].all()
    values = pd.DataFrame(
        _tile_auroc(own) | (_representatives(own) if selects else {}) for _, own in tiles.groupby("repeat")
    )
    table: pd.DataFrame = values.mean(skipna=False).rename_axis("metric").reset_index(name="value")
    return table


def _tile_auroc(tiles: pd.DataFrame) -> dict[str, float]:
    weights = np.ones((1, len(tiles)))
    return {"tile_auroc": auroc(tiles["lesion"].to_numpy(), tiles["probability"].to_numpy(), weights)[0]}


def _representatives(tiles: pd.DataFrame) -> dict[str, float]:
    """Every slide with a lesion counts once, so that a large lesion cannot hide a small one missed."""
    flags = tiles[["lesion", "representative"]].assign(both=tiles["lesion"] & tiles["representative"])
    shares = flags.groupby(tiles["sample_id"], observed=True).mean().query("lesion > 0")
    # A slide may hold none of the representatives of its patient's bag.
    precision = (shares["both"] / shares["representative"]).fillna(0).mean()
    return {
        "representative_precision": precision,
        "representative_recall": (shares["both"] / shares["lesion"]).mean(),
        "representative_enrichment": precision / shares["lesion"].mean(),
    }
