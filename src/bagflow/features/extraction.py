"""Encoding the instances of many scans into the shared store."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from bagflow.features.cache import CacheEntry
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.pipeline import Encoded, SlideJob, encode_scans
from bagflow.features.settings import EncoderSettings
from bagflow.features.tile_sets import load_tile_set
from bagflow.features.writing import store_features
from bagflow.readers.base import BlockReader, TileSet
from bagflow.readers.preprocessing import Preprocessing
from bagflow.utils.devices import choose_device
from bagflow.utils.progress import Progress

log = logging.getLogger(__name__)


def extract_features(
    entries: Sequence[CacheEntry],
    preprocessing: Preprocessing,
    settings: EncoderSettings,
    weights: Path,
    device: str,
    threads: int,
) -> None:
    encoder = Encoder(settings, weights, choose_device(device))
    precision = str(encoder.dtype).removeprefix("torch.")
    log.info(f"Encoding {len(entries)} samples on {encoder.device} in {precision}, with {threads} threads.")
    total = sum(len(load_tile_set(entry.tile_set).coords) for entry in entries)
    progress = Progress("Extracting", total, "instances")

    def opened(entry: CacheEntry) -> AbstractContextManager[BlockReader]:
        return preprocessing.modality.open(entry.scan, load_tile_set(entry.tile_set))

    def counted(batches: Iterator[Encoded]) -> Iterator[Encoded]:
        for batch in batches:
            yield batch
            progress.advance(len(batch[0]))

    def describe(tile_set: TileSet, job: SlideJob) -> dict[str, object]:
        facts = dict(tile_set.facts)
        steps = preprocessing.identity | facts.pop("preprocessing", {}) | {"encoder": encoder.identity}
        machine = {"device": encoder.device.type, "precision": precision, "decoder": job.decoder}
        return {"preprocessing": steps, "scan": facts, **machine}

    scans = encode_scans((partial(opened, entry) for entry in entries), encoder, threads)
    for entry, (job, batches) in zip(entries, scans, strict=True):
        tile_set = load_tile_set(entry.tile_set)
        finished = progress.done + len(tile_set.coords)
        store_features(entry, tile_set, counted(batches), encoder.width, partial(describe, tile_set, job))
        if finished > progress.done:
            progress.advance(finished - progress.done)
