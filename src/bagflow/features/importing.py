"""Turn other tools' feature files into ordinary stores. For them, this takes the place of encoding."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bagflow.features.cache import CacheEntry
from bagflow.features.failures import sample_errors
from bagflow.features.tile_sets import load_tile_set
from bagflow.features.writing import store_features
from bagflow.readers.feature_files.read import ROWS_AT_ONCE, read_features
from bagflow.readers.feature_files.settings import UNKNOWN
from bagflow.utils.progress import Progress

MAX_AT_ONCE = 4
"""More would only queue at the disk, and some files are read into memory whole."""


def import_features(entries: Sequence[CacheEntry], threads: int) -> None:
    progress = Progress("Importing", len(entries), "feature files")
    with ThreadPoolExecutor(min(threads, MAX_AT_ONCE)) as pool:
        for _ in pool.map(_import, entries):
            progress.advance()


def _import(entry: CacheEntry) -> None:
    tile_set = load_tile_set(entry.tile_set, pictures=False)
    coords, facts = tile_set.coords, tile_set.facts
    positions = (coords[start : start + ROWS_AT_ONCE] for start in range(0, len(coords), ROWS_AT_ONCE))
    attributes = {
        "extent": facts["extent"],
        "preprocessing": facts["preprocessing"],
        "scan": {"tool": facts["tool"]},
        **dict.fromkeys(("device", "precision", "decoder"), UNKNOWN),
    }
    batches = zip(positions, _features(entry.scan.path), strict=True)
    store_features(entry, tile_set, batches, facts["preprocessing"]["encoder"]["width"], lambda: attributes)


def _features(path: Path) -> Iterator[NDArray[np.float16]]:
    with sample_errors():
        yield from read_features(path)
