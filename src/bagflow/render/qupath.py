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
from bagflow.render.slide import selects

MEASUREMENTS = ("attention", "cluster", "representative")
MAX_ANNOTATIONS = 5
"""QuPath copes with a million detections, but slows down with many annotations."""
REPRESENTATIVE = {"name": "Representative", "color": [0, 150, 255]}


def write_qupath(tile_set: TileSet, instances: pd.DataFrame, score: str, path: Path) -> None:
    """Write the tiles as detections and the representatives as annotations, ranked by the column `score`."""
    # QuPath counts pixels from the corner of the scanned area, and the store from that of the canvas.
    corners = np.column_stack([instances["x"], instances["y"]]) - tile_set.facts["bounds"][:2]
    boxes = np.hstack([corners, corners + round(tile_set.extent)])
    annotations = _annotations(boxes, instances, score) if selects(instances) else ()
    features = [*map(json.dumps, annotations), *_detections(boxes, instances, score)]
    path.write_text(f'{{"type":"FeatureCollection","features":[{",".join(features)}]}}')


def _detections(boxes: NDArray[np.int64], instances: pd.DataFrame, score: str) -> list[str]:
    """Fill in a template for each tile, which is ten times faster than encoding an object for each."""
    names = [score, *MEASUREMENTS, *(column for column in instances if column.startswith("p_"))]
    measurements = ",".join(json.dumps(name).replace("%", "%%") + ":%.6g" for name in names)
    template = (
        '{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[' + ",".join(["[%d,%d]"] * 5) + "]]},"
        '"properties":{"objectType":"detection","measurements":{' + measurements + "}}}"
    )
    rings = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].T.tolist()
    values = [np.asarray_chkfinite(instances[name], float).tolist() for name in names]
    return [template % row for row in zip(*rings, *values, strict=True)]


def _annotations(boxes: NDArray[np.int64], instances: pd.DataFrame, score: str) -> Iterator[dict[str, Any]]:
    """Join touching representatives into regions. The highest stand alone, and the last holds the rest."""
    chosen = instances["representative"].to_numpy(bool)
    tiles = shapely.box(*boxes[chosen].T)
    regions = shapely.get_parts(shapely.union_all(tiles))
    region, tile = shapely.STRtree(shapely.centroid(tiles)).query(regions, "contains")
    scores = instances[score].to_numpy()[chosen]
    ranked = pd.Series(scores[tile]).groupby(region).max().sort_values(ascending=False, kind="stable").index
    alone = len(ranked) if len(ranked) <= MAX_ANNOTATIONS else MAX_ANNOTATIONS - 1
    areas = {f"Representatives {rank + 1}": regions[number] for rank, number in enumerate(ranked[:alone])}
    if alone < len(ranked):
        areas["Other representatives"] = shapely.multipolygons(regions[ranked[alone:]])
    for name, area in areas.items():
        yield {
            "type": "Feature",
            "geometry": shapely.orient_polygons(area).__geo_interface__,
            "properties": {
                "objectType": "annotation",
                "name": name,
                "classification": REPRESENTATIVE,
                "isLocked": True,
            },
        }
