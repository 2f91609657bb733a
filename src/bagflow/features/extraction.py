"""Encode the instances of each scan in a shard that has no features yet."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from bagflow.errors import COPY_AGAIN, SampleError
from bagflow.features import cache
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.importing import import_features
from bagflow.features.pipeline import Encoded, encode_scans
from bagflow.features.store import Store, is_intact, seal, write_arrays
from bagflow.features.tile_sets import load_tile_set
from bagflow.readers.base import BlockReader
from bagflow.stages.requests import Receipt, Shard
from bagflow.study.study import CacheEntry
from bagflow.utils.devices import choose_device
from bagflow.utils.files import atomic_write, discard
from bagflow.utils.progress import Progress


def run(request: Shard, threads: int) -> None:
    failures = Receipt.load(request.receipt("tile")).failures
    if waiting := [item for item in request.items if item.features not in failures and not _is_done(item)]:
        failures |= (
            import_features(waiting)
            if request.preprocessing.imported
            else _extract(request, waiting, threads)
        )
    cache.sign(request, "extract", failures)


def _is_done(item: CacheEntry) -> bool:
    """Verifies a store that has been touched, and discards one that is damaged or out of date."""
    if cache.is_settled(item):
        return True
    if not item.features.exists():
        return False
    if is_intact(item.features) and cache.is_current(item, Store(item.features).attributes):
        cache.settle(item)
        return True
    print(f"Discarding the damaged or outdated features of {item.scan.path}.", flush=True)
    discard(item.features)
    return False


def _extract(request: Shard, items: list[CacheEntry], threads: int) -> dict[Path, str]:
    encoder = Encoder(request.encoder, request.weights, choose_device(request.device))
    precision = str(encoder.dtype).removeprefix("torch.")
    print(
        f"Encoding {len(items)} samples on {encoder.device} in {precision}, with {threads} threads.",
        flush=True,
    )
    progress = Progress(
        "Extracting", sum(len(load_tile_set(item.tile_set).coords) for item in items), "instances"
    )

    def opened(item: CacheEntry) -> AbstractContextManager[BlockReader]:
        return request.preprocessing.modality.open(item.scan, load_tile_set(item.tile_set))

    def counted(batches: Iterator[Encoded]) -> Iterator[Encoded]:
        for batch in batches:
            yield batch
            progress.advance(len(batch[0]))

    failures = {}
    scans = encode_scans((partial(opened, item) for item in items), encoder, threads)
    for item, (job, batches) in zip(items, scans, strict=True):
        tile_set = load_tile_set(item.tile_set)
        facts = dict(tile_set.facts)
        made_from = facts.pop("preprocessing", {})
        finished = progress.done + len(tile_set.coords)
        try:
            with atomic_write(item.features, first_wins=True) as draft:
                rows = write_arrays(draft, counted(batches), len(tile_set.coords), encoder.width)
                if not rows:
                    raise SampleError(f"None of its tiles can be decoded. {COPY_AGAIN}")
                attributes = {
                    "extent": tile_set.extent,
                    "unit": tile_set.unit,
                    "mpp": tile_set.mpp,
                    "dropped": len(tile_set.coords) - rows,
                    "preprocessing": request.preprocessing.identity
                    | made_from
                    | {"encoder": encoder.identity},
                    "scan": facts,
                    "device": encoder.device.type,
                    "precision": precision,
                    "decoder": job.decoder,
                    **cache.origin(item),
                }
                seal(draft, attributes)
        except SampleError as error:
            failures[item.features] = str(error)
        if finished > progress.done:
            progress.advance(finished - progress.done)
    return failures
