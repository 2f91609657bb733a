"""A slide's tiles and representatives as GeoJSON for QuPath 0.4 or later."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from bagflow.readers.base import TileSet

MEASUREMENTS = ("probability", "attention", "cluster", "representative")
MAX_ANNOTATIONS = 5
"""QuPath copes with a million detections, but slows down with many annotations."""
REPRESENTATIVE = {"name": "Representative", "color": [0, 150, 255]}


def write_qupath(tile_set: TileSet, instances: pd.DataFrame, path: Path) -> None:
    """QuPath counts pixels from the corner of the scanned area, and the store from that of the canvas."""
    corners = instances[["x", "y"]].to_numpy() - tile_set.facts["bounds"][:2]
    boxes = np.hstack([corners, corners + round(tile_set.extent)])
    features = [*_annotations(boxes, instances), *_detections(boxes, instances)]
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, separators=(",", ":"), allow_nan=False))


def _detections(boxes: NDArray[np.int64], instances: pd.DataFrame) -> Iterator[dict[str, Any]]:
    names = [*MEASUREMENTS, *(column for column in instances if column.startswith("p_"))]
    rows = instances[names].to_numpy(float).tolist()
    for (left, top, right, bottom), row in zip(boxes.tolist(), rows, strict=True):
        ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
        values = {name: float(f"{v:.6g}") for name, v in zip(names, row, strict=True)}
        yield _feature(
            {"type": "Polygon", "coordinates": [ring]}, objectType="detection", measurements=values
        )


def _annotations(boxes: NDArray[np.int64], instances: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Touching representatives make a region. The most suspicious stand alone; the last holds the rest."""
    chosen = instances["representative"].to_numpy(bool)
    tiles = shapely.box(*boxes[chosen].T)
    regions = shapely.get_parts(shapely.union_all(tiles))
    region, tile = shapely.STRtree(shapely.centroid(tiles)).query(regions, "contains")
    scores = instances["probability"].to_numpy()[chosen]
    ranked = pd.Series(scores[tile]).groupby(region).max().sort_values(ascending=False, kind="stable").index
    alone = len(ranked) if len(ranked) <= MAX_ANNOTATIONS else MAX_ANNOTATIONS - 1
    areas = {f"Representatives {rank + 1}": regions[number] for rank, number in enumerate(ranked[:alone])}
    if alone < len(ranked):
        areas["Other representatives"] = shapely.multipolygons(regions[ranked[alone:]])
    for name, area in areas.items():
        geometry = shapely.orient_polygons(area).__geo_interface__
        yield _feature(
            geometry, objectType="annotation", name=name, classification=REPRESENTATIVE, isLocked=True
        )


def _feature(geometry: dict[str, Any], **properties: object) -> dict[str, Any]:
    return {"type": "Feature", "geometry": geometry, "properties": properties}
