"""The scores of tiles: one sample's layers, the tiles for and against its call, and the cohort's top ones."""

from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from bagflow.readers.base import Positions
from bagflow.render.layers import Layer, Scores, layers_of
from bagflow.render.slide import selects
from bagflow.tasks import Task
from bagflow.viewer.cases import ATTENTION, Record

EVIDENCE_TILES, GALLERY_TILES = 6, 24
SCORE_LEVELS = 2**16 - 1
_CANDIDATES = 2000
"""How many of the best tiles are searched for some that do not overlap."""


def read_instances(path: Path, sample_id: str) -> pd.DataFrame:
    """Read one sample's rows of the first repeat, which the heatmaps show too."""
    columns = [name for name in pq.read_schema(path).names if name not in ("model", "sample_id")]
    wanted = [("repeat", "=", 0), ("sample_id", "=", sample_id)]
    table = pq.read_table(path, columns=columns, filters=wanted, use_threads=False, pre_buffer=False)
    rows: pd.DataFrame = table.to_pandas(use_threads=False)
    return rows


def coordinates(instances: pd.DataFrame) -> Positions:
    return np.column_stack([instances[axis] for axis in "xyz" if axis in instances])


def packed_layers(instances: pd.DataFrame, places: Scores, layers: list[Layer]) -> Record:
    """Pack the tiles' places and scores as little-endian arrays in base64."""

    def scores(layer: Layer) -> Scores:
        values = instances[layer.column]
        if layer == ATTENTION:
            values = (values.rank(method="min") - 1) / max(len(values) - 1, 1)
        return np.asarray(values.fillna(0).clip(0, 1))

    return {
        "places": [_packed(column, "<f4") for column in places.T],
        "scores": [_packed(np.rint(scores(layer) * SCORE_LEVELS), "<u2") for layer in layers],
        "representative": _packed(instances["representative"], "u1") if selects(instances) else None,
    }


def evidence(
    instances: pd.DataFrame, places: Scores, side: float, task: Task, call: Mapping[str, Any]
) -> list[Record]:
    """Choose the tiles that speak most for and against a call, which is a row of predictions.csv."""
    layers, coords = layers_of(task), coordinates(instances)
    scores = instances[[layer.column for layer in layers]].to_numpy(float)
    findings = list(range(len(layers)))
    called = [number for number in findings if _speaks_for(layers[number], task, call)]
    others = [number for number in findings if number not in called]
    # Neither end of the scale speaks for a grade in the middle.
    has_sides = layers[0].low is None or call.get("predicted") not in task.classes[1:-1]
    groups = []
    for heading, high, low in (("For the call", called, others), ("Against the call", others, called)):
        among = np.array(high or low)
        best, which = scores[:, among].max(1), among[scores[:, among].argmax(1)]
        order = np.argsort(-best if high else best, kind="stable")[
            : ceil(len(best) / 2)
        ]  # none on both sides
        if layers[0].low is not None:  # on a diverging scale, the other half speaks the other way
            order = order[(best[order] > 0.5) == bool(high)]
        tiles = [_tile(row, coords[row], which[row], best[row]) for row in _apart(order, places, side)]
        words = " or ".join(layers[number].high for number in among)
        opposite = layers[0].low or (task.negative_index is not None and task.classes[task.negative_index])
        direction = f"towards {words}" if high else f"towards {opposite or 'another class'}"
        direction += " scores" * (not task.classes)
        title = f"{heading}: {direction}" if has_sides else direction[0].upper() + direction[1:]
        groups.append({"title": title, "tiles": tiles})
    return groups


def cohort_gallery(path: Path, task: Task, samples: Collection[str]) -> list[Record]:
    """Choose the highest tiles of each layer and, of a diverging one, the lowest. Samples take turns."""
    layers = layers_of(task)
    ends = [(number, 1, layer.high) for number, layer in enumerate(layers)]
    ends += [(number, -1, layer.low) for number, layer in enumerate(layers) if layer.low is not None]
    each = min(ceil(GALLERY_TILES / max(len(samples), 1)), EVIDENCE_TILES)
    best: list[dict[str, list[Record]]] = [{} for _ in ends]
    for sample_id, first_row, coords, scores in _runs(path, layers):
        for (layer, sign, _), found in zip(ends, best, strict=True) if sample_id in samples else ():
            rows = np.argpartition(-sign * scores[:, layer], min(each, len(scores)) - 1)[:each]
            tiles = [_tile(first_row + row, coords[row], layer, scores[row, layer]) for row in rows]
            tiles = [*found.get(sample_id, ()), *(tile | {"sample": sample_id} for tile in tiles)]
            found[sample_id] = _strongest(tiles, sign, each)
    return [
        {
            "title": f"Most towards {name}" + " scores" * (not task.classes),
            "tiles": _strongest([tile for tiles in found.values() for tile in tiles], sign, GALLERY_TILES),
        }
        for (_, sign, name), found in zip(ends, best, strict=True)
    ]


def _runs(path: Path, layers: list[Layer]) -> Iterator[tuple[str, int, Positions, Scores]]:
    """Stream the first repeat as runs of one sample's rows, each with the number of its first row."""
    seen: Counter[str] = Counter()
    with pq.ParquetFile(path, read_dictionary=["sample_id"], pre_buffer=False) as file:
        axes = [axis for axis in "xyz" if axis in file.schema_arrow.names]
        columns = [layer.column for layer in layers]
        for batch in file.iter_batches(columns=["repeat", "sample_id", *axes, *columns], use_threads=False):
            batch = batch.filter(batch["repeat"].to_numpy() == 0)
            ids = batch["sample_id"]
            coords, scores = (np.column_stack([batch[name] for name in names]) for names in (axes, columns))
            starts = np.flatnonzero(np.diff(ids.indices.to_numpy(), prepend=-1)).tolist()
            for start, stop in pairwise([*starts, len(batch)]):
                sample_id = ids[start].as_py()
                yield sample_id, seen[sample_id], coords[start:stop], scores[start:stop]
                seen[sample_id] += stop - start


def _speaks_for(layer: Layer, task: Task, call: Mapping[str, Any]) -> bool:
    """Tell whether a layer's high scores point the way that the call went."""
    if "risk_group" in call:
        return bool(call["risk_group"] == "high")
    if not task.classes:
        return bool(call["predicted"] > call["training_mean"])
    if layer.low is not None:
        return 2 * task.classes.index(call["predicted"]) >= len(task.classes) - 1
    return bool(call["predicted"] == layer.high)


def _apart(order: Positions, places: Scores, side: float) -> list[int]:
    """Take the first tiles that do not mostly show the tissue of an earlier one."""
    left = order[:_CANDIDATES]
    chosen: list[int] = []
    reach = np.array([0.6 * side, 0.6 * side, 1])[: places.shape[1]]
    while len(left) and len(chosen) < EVIDENCE_TILES:
        chosen.append(int(left[0]))
        left = left[(abs(places[left] - places[left[0]]) >= reach).any(1)]
    return chosen


def _tile(row: int, coords: Positions, layer: int, score: float) -> Record:
    return {"row": int(row), "at": coords.tolist(), "layer": int(layer), "score": float(score)}


def _strongest(tiles: list[Record], sign: int, count: int) -> list[Record]:
    return sorted(tiles, key=lambda tile: -sign * tile["score"])[:count]


def _packed(values: ArrayLike, kind: str) -> str:
    return b64encode(np.asarray(values, kind).tobytes()).decode()
