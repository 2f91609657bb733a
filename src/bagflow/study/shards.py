"""Dealing a study's scans into shards, and finding those that need a job."""

from collections import defaultdict
from pathlib import Path

from bagflow.config import Config
from bagflow.features.cache import CacheEntry, failure_of, has_tile_set, is_verified
from bagflow.features.shard import Shard
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import digest

SCANS_PER_SHARD = 128
FEATURE_FILES_PER_SHARD = 1024
"""Importing a file takes so little time that smaller shards would spend theirs on starting jobs."""


def make_shards(config: Config, study: Study) -> dict[int, Shard]:
    """Deal the scans by their content, so that each stays in its shard as others come and go."""
    size = SCANS_PER_SHARD if study.preprocessing.modality.has_pixels else FEATURE_FILES_PER_SHARD
    count = config.shards or 1 << (max(len(study.entries) - 1, 0) // size).bit_length()
    groups: dict[int, dict[Path, CacheEntry]] = defaultdict(dict)
    for entry in study.entries.values():
        groups[int(entry.fingerprint, 16) % count].setdefault(entry.features, entry)
    return {
        number: Shard(
            entries=tuple(entries.values()),
            preprocessing=study.preprocessing,
            encoder=config.encoder,
            weights=config.weights,
            device=config.device,
        )
        for number, entries in sorted(groups.items())
    }


def shard_jobs(config: Config, study: Study, paths: ResultPaths, retry: bool) -> dict[str, Shard]:
    """Name the shards that have work to do or had some. With `retry`, scans that failed count as work."""
    shards = make_shards(config, study).items()
    return {name: shard for number, shard in shards if (name := _job_name(paths, number, shard, retry))}


def _job_name(paths: ResultPaths, number: int, shard: Shard, retry: bool) -> str | None:
    # Snakemake sees only the marker of a finished job. If what it stood for has gone from the store, the name
    # moves on to the next attempt, whose marker does not exist.
    stem, attempt = f"{number}-{digest(shard.model_dump_json())[:12]}", 0
    while paths.shard_done(f"{stem}-{attempt + 1}", "tile").exists():
        attempt += 1
    tiled, extracted = (paths.shard_done(f"{stem}-{attempt}", stage) for stage in ("tile", "extract"))
    verified_ns = extracted.stat().st_mtime_ns if extracted.exists() else 0
    entries = [entry for entry in shard.entries if retry or not failure_of(entry)]
    to_tile = not all(map(has_tile_set, entries))
    to_extract = not all(is_verified(entry, verified_ns) for entry in entries)
    if not (tiled.exists() or to_tile or to_extract):
        return None
    return f"{stem}-{attempt + ((to_tile and tiled.exists()) or (to_extract and extracted.exists()))}"
