"""A group of scans that one job tiles and another encodes, so that an encoder loads once for many."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bagflow.features.cache import CacheEntry, has_tile_set, is_current, is_verified, mark_verified
from bagflow.features.fingerprints import record_checksum
from bagflow.features.settings import EncoderSettings
from bagflow.readers.preprocessing import Preprocessing
from bagflow.utils.files import discard
from bagflow.utils.settings import Settings

log = logging.getLogger(__name__)


class Shard(Settings):
    """Its methods import what they need, since planning imports this."""

    entries: tuple[CacheEntry, ...]
    preprocessing: Preprocessing
    encoder: EncoderSettings
    weights: Path
    device: str

    def tile(self, threads: int) -> None:
        from bagflow.features.tiling import tile_scans

        tile_scans(self.entries, self.preprocessing.modality, threads)

    def extract(self, threads: int) -> None:
        """Give features to each tiled scan that lacks them. Missing weights come from the hub's cache."""
        waiting = [entry for entry in self.entries if has_tile_set(entry) and not _has_features(entry)]
        if waiting and self.preprocessing.modality.has_pixels:
            from bagflow.features.encoders.weights import fetch
            from bagflow.features.extraction import extract_features

            weights = self.weights if self.weights.exists() else fetch(self.encoder.name)
            extract_features(waiting, self.preprocessing, self.encoder, weights, self.device, threads)
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(self._record_checksum, waiting))
        elif waiting:
            from bagflow.features.importing import import_features

            import_features(waiting, threads)

    def _record_checksum(self, entry: CacheEntry) -> None:
        if entry.features.exists():
            files = self.preprocessing.modality.files(entry.scan.path)
            record_checksum(entry.features.parents[1], entry.fingerprint, files)


def _has_features(entry: CacheEntry) -> bool:
    """Verify a store that has been touched, and discard one that is damaged or out of date."""
    from bagflow.features.store import Store, is_intact

    if is_verified(entry):
        return True
    if not entry.features.exists():
        return False
    if is_intact(entry.features) and is_current(entry, Store(entry.features).attributes):
        mark_verified(entry)
        return True
    log.info(f"Discarding the damaged or outdated features of {entry.scan.path}.")
    discard(entry.features)
    return False
