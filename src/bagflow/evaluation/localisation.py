"""How well instance scores agree with a pathologist's outlines."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from bagflow.evaluation.weighted import Ranking
from bagflow.readers.base import Positions


def inside(outline: BaseGeometry, corners: Positions, extent: float) -> NDArray[np.bool_]:
    """Say of each tile whether at least half of it lies in the outline."""
    tiles = shapely.box(*corners.T, *(corners + extent).T)
    shapely.prepare(outline)
    result = np.asarray(shapely.contains(outline, tiles))
    on_edge = shapely.intersects(outline, tiles) & ~result
    result[on_edge] = shapely.area(shapely.intersection(outline, tiles[on_edge])) >= extent**2 / 2
    return result


def localisation(tiles: pd.DataFrame) -> pd.DataFrame:
    """Tabulate `metric, value`, averaged over repeats.

    `tiles` has the columns `repeat, sample_id, lesion, probability, representative`.
    Representatives are judged only if the model leaves some tiles out.
    """
    selects = not tiles["representative"].all()
    values = pd.DataFrame(
        _tile_auroc(rows) | (_representatives(rows) if selects else {}) for _, rows in tiles.groupby("repeat")
    )
    table: pd.DataFrame = values.mean(skipna=False).rename_axis("metric").reset_index(name="value")
    return table


def _tile_auroc(tiles: pd.DataFrame) -> dict[str, float]:
    ranking = Ranking(tiles["lesion"].to_numpy(), tiles["probability"].to_numpy())
    return {"tile_auroc": ranking.auroc(np.ones((1, len(tiles))))[0]}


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
