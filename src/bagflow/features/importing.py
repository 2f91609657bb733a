"""Turn other tools' feature files into ordinary stores. For them, this is what `extract` does."""

from pathlib import Path

from bagflow.errors import SampleError
from bagflow.features import cache
from bagflow.features.store import seal, write_arrays
from bagflow.features.tile_sets import load_tile_set
from bagflow.readers.feature_files.modality import UNKNOWN
from bagflow.study.study import CacheEntry
from bagflow.utils.files import atomic_write
from bagflow.utils.progress import Progress


def import_features(items: list[CacheEntry]) -> dict[Path, str]:
    """Returns the failures, as a Receipt holds them."""
    progress, failures = Progress("Importing", len(items), "feature files"), {}
    for item in items:
        try:
            _import(item)
        except SampleError as error:
            failures[item.features] = str(error)
        progress.advance()
    return failures


def _import(item: CacheEntry) -> None:
    from bagflow.readers.feature_files.read import ROWS_AT_ONCE, read_features

    tile_set = load_tile_set(item.tile_set)
    coords, preprocessing = tile_set.coords, tile_set.facts["preprocessing"]
    positions = (coords[start : start + ROWS_AT_ONCE] for start in range(0, len(coords), ROWS_AT_ONCE))
    with atomic_write(item.features, first_wins=True) as draft:
        batches = zip(positions, read_features(item.scan.path), strict=True)
        write_arrays(draft, batches, len(coords), preprocessing["encoder"]["width"])
        attributes = {
            "extent": tile_set.facts["extent"],
            "unit": tile_set.unit,
            "mpp": tile_set.mpp,
            "dropped": 0,
            "preprocessing": preprocessing,
            "scan": {"tool": tile_set.facts["tool"]},
            **dict.fromkeys(("device", "precision", "decoder"), UNKNOWN),
            **cache.origin(item),
        }
        seal(draft, attributes)
