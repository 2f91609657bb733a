"""Find the tissue and the instances of each scan in a shard."""

from concurrent.futures import ThreadPoolExecutor

from bagflow.errors import SampleError
from bagflow.features import cache
from bagflow.features.tile_sets import save_tile_set
from bagflow.stages.requests import Shard
from bagflow.study.study import CacheEntry
from bagflow.utils.progress import Progress

MAX_AT_ONCE = 8
"""Each scan in hand takes a few hundred megabytes."""


def run(request: Shard, threads: int) -> None:
    def tile(item: CacheEntry) -> str | None:
        try:
            save_tile_set(request.preprocessing.modality.find_tiles(item.scan), item.tile_set)
        except SampleError as error:
            return str(error)
        return None

    waiting = [item for item in request.items if not item.tile_set.exists()]
    progress, failures = Progress("Tiling", len(waiting), "samples"), {}
    with ThreadPoolExecutor(min(threads, MAX_AT_ONCE)) as pool:
        for item, reason in zip(waiting, pool.map(tile, waiting), strict=True):
            progress.advance()
            if reason:
                failures[item.features] = reason
    cache.sign(request, "tile", failures)
