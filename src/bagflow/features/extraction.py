"""Encoding the instances of many scans into the shared store."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from bagflow.features.cache import CacheEntry
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.encoders.stain import FITTED_TILES, StainFitError, StainMap, fit_stain
from bagflow.features.pipeline import Encoded, SlideJob, encode_scans
from bagflow.features.settings import EncoderSettings
from bagflow.features.tile_samples import sample_tiles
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
    """Store the features of each tiled scan, or the reason why it gives none."""
    encoder, modality = Encoder(settings, weights, choose_device(device)), preprocessing.modality
    log.info(f"Encoding {len(entries)} samples on {encoder.device}, with {threads} threads.")
    total = sum(len(load_tile_set(entry.tile_set).coords) for entry in entries)
    progress = Progress("Extracting", total, "instances")
    stain_fits: dict[Path, dict[str, object]] = {}

    def opened(entry: CacheEntry) -> AbstractContextManager[BlockReader]:
        return modality.open(entry.scan, load_tile_set(entry.tile_set))

    def fitted_stain(entry: CacheEntry) -> StainMap | None:
        if settings.stain == "none":
            return None
        tiles = sample_tiles(modality, entry.scan, load_tile_set(entry.tile_set), FITTED_TILES)
        try:
            stain = fit_stain(settings.stain, tiles)
        except StainFitError as error:
            stain_fits[entry.features] = {"stain_not_fitted": str(error)}
            return None
        stain_fits[entry.features] = {"stain_fit": stain.facts}
        return stain

    def counted(batches: Iterator[Encoded]) -> Iterator[Encoded]:
        for batch in batches:
            yield batch
            progress.advance(len(batch[0]))

    def describe(entry: CacheEntry, tile_set: TileSet, job: SlideJob) -> dict[str, object]:
        facts = dict(tile_set.facts)
        steps = preprocessing.identity | facts.pop("preprocessing", {}) | {"encoder": encoder.identity}
        precision = " and ".join(sorted(job.precisions))
        machine = {"device": encoder.device.type, "precision": precision, "decoder": job.decoder}
        return {"preprocessing": steps, "scan": facts, **machine, **stain_fits.get(entry.features, {})}

    openers = (partial(opened, entry) for entry in entries)
    scans = encode_scans(openers, encoder, threads, (partial(fitted_stain, entry) for entry in entries))
    for entry, (job, batches) in zip(entries, scans, strict=True):
        tile_set = load_tile_set(entry.tile_set)
        finished = progress.done + len(tile_set.coords)
        attributes = partial(describe, entry, tile_set, job)
        store_features(entry, tile_set, counted(batches), encoder.width, attributes, job.sharpness)
        if job.failure:
            log.warning(f"{entry.scan.path} is excluded. {job.failure}")
        if finished > progress.done:
            progress.advance(finished - progress.done)
