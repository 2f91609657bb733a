"""Find the tissue and the instances of many scans."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from bagflow.errors import SampleError
from bagflow.features.cache import CacheEntry, has_tile_set, record_failure
from bagflow.features.failures import sample_errors
from bagflow.features.sharpness import with_sharpness
from bagflow.features.tile_sets import save_tile_set
from bagflow.readers.base import Modality
from bagflow.utils.progress import Progress

log = logging.getLogger(__name__)

MAX_AT_ONCE = 8
"""Each scan in hand takes a few hundred megabytes."""


def tile_scans(entries: Iterable[CacheEntry], modality: Modality, threads: int) -> None:
    """Store the tile set of each scan that has none yet, or the reason why it cannot have one."""

    def tile(entry: CacheEntry) -> None:
        try:
            with sample_errors():
                tile_set = modality.find_tiles(entry.scan)
                is_flat = tile_set.coords.shape[1] == 2  # a volume has no focus
                if modality.has_pixels and is_flat:
                    tile_set = with_sharpness(modality, entry.scan, tile_set)
        except SampleError as error:
            record_failure(entry, str(error))
            log.warning(f"{entry.scan.path} is excluded. {error}")
        else:
            save_tile_set(tile_set, entry.tile_set)

    waiting = [entry for entry in entries if not has_tile_set(entry)]
    progress = Progress("Tiling", len(waiting), "samples")
    with ThreadPoolExecutor(min(threads, MAX_AT_ONCE)) as pool:
        for _ in pool.map(tile, waiting):
            progress.advance()
