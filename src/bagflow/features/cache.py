"""Where a scan's results lie in the shared store, and which of them are there already.

Names and file times alone tell this, so that planning is quick and queues only the work that is needed.
"""

import json
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import is_zipfile

from bagflow import __version__
from bagflow.cohort.sample import ImageSource
from bagflow.errors import COPY_AGAIN, InputError, SampleError
from bagflow.features.fingerprints import Fingerprints
from bagflow.features.outdated import is_outdated
from bagflow.readers.preprocessing import Preprocessing
from bagflow.utils.files import atomic_write, digest
from bagflow.utils.settings import Settings

LAYOUT_VERSION = FEATURES_VERSION = 1
"""Raise one only when the same scan and settings must give different instances, or different features."""
METADATA = "zarr.json"
"""A store's last file to be written."""


class CacheEntry(Settings):
    """A scan and its files in the shared store, which are named after all that shapes their content."""

    scan: ImageSource
    fingerprint: str
    stamp: str
    n_bytes: int = 0
    tile_set: Path
    features: Path
    failure: Path = Path()
    """Holds the reason, if the scan gave no bag. A file that is written again gets another try."""


def cache_entry(
    scan: ImageSource, preprocessing: Preprocessing, encoder_key: tuple[str, ...], fingerprints: Fingerprints
) -> CacheEntry:
    """Name a scan's files in the store. Raises SampleError if the scan cannot be read."""
    try:
        modality = preprocessing.modality
        found = fingerprints.of(files := modality.files(scan.path), exact=not modality.has_pixels)
        region = scan.roi and fingerprints.of([scan.roi]).content
    except PermissionError as error:
        raise SampleError(f"{Path(error.filename).name} may not be read. Change its permissions.") from error
    if not found.n_bytes:
        raise SampleError(f"It is empty (0 bytes). {COPY_AGAIN}")
    shaping = found.content, scan.mpp, region, scan.series, preprocessing.identity
    revision = fingerprints.remember([*shaping, *map(str, files)], partial(modality.revision, scan))
    tiles = digest(LAYOUT_VERSION, *shaping, *([revision] if revision else []))
    tiles = _past_outdated(tiles, preprocessing, fingerprints)
    features = digest(FEATURES_VERSION, tiles, *encoder_key)
    attempt = digest(found.stamp, preprocessing.tiling.max_corrupt, __version__)
    return CacheEntry(
        scan=scan,
        fingerprint=found.content,
        stamp=found.stamp,
        n_bytes=found.n_bytes,
        tile_set=fingerprints.store / "layouts" / f"{tiles}.npz",
        features=fingerprints.store / "features" / f"{features}.zarr",
        failure=fingerprints.store / "failures" / f"{features}.{attempt}.txt",
    )


def _past_outdated(key: str, preprocessing: Preprocessing, fingerprints: Fingerprints) -> str:
    """Return the key or, if a tile set that is now known to be wrong lies under it, the one that follows."""
    following = digest(key, "made again")
    stored, remade = (fingerprints.store / "layouts" / f"{name}.npz" for name in (key, following))
    if remade.exists():
        return following
    is_wrong = partial(is_outdated, stored, preprocessing)
    return following if stored.exists() and fingerprints.remember([key, "outdated"], is_wrong) else key


def has_tile_set(entry: CacheEntry) -> bool:
    """Tell whether the tile set exists, and is not cut short."""
    return is_zipfile(entry.tile_set)


def is_verified(entry: CacheEntry, verified_ns: int = 0) -> bool:
    """Tell whether the features exist, and nothing in them has been touched since they were last verified.

    A read-only store cannot record that, so `verified_ns` may say when a job of this study verified it.
    """
    metadata = entry.features / METADATA
    try:
        marked_ns = metadata.stat().st_mtime_ns  # 0 once a reader has met damage
        if not marked_ns or _last_change_ns(entry.features) > max(marked_ns, verified_ns):
            return False
        return is_current(entry, json.loads(metadata.read_bytes())["attributes"])
    except (FileNotFoundError, KeyError, ValueError):
        return False


def mark_verified(entry: CacheEntry) -> None:
    with suppress(OSError):  # a read-only store, or another user's
        os.utime(entry.features / METADATA, ns=(max(_last_change_ns(entry.features), 1),) * 2)


def is_current(entry: CacheEntry, attributes: dict[str, object]) -> bool:
    """Tell whether a store still stands for its scan. A mended file may keep its fingerprint."""
    return not attributes["dropped"] or attributes["stamp"] == entry.stamp


def record_failure(entry: CacheEntry, reason: str) -> None:
    """Remember why a scan gives no bag, so that no later job queues only to fail again."""
    scan = entry.scan.path
    files = (file for file in scan.rglob("[!.]*") if file.is_file())
    # Planning saw the scan, so if this job cannot, the machine is at fault and nothing is excluded.
    if hidden := next((path for path in (scan, *files) if not os.access(path, os.R_OK)), None):
        raise InputError(
            f"This machine cannot read {hidden}. Check its permissions, and that its disk is mounted here."
        )
    with atomic_write(entry.failure) as draft:
        draft.write_text(_without_folders(reason, entry.scan), encoding="utf-8")


def _without_folders(reason: str, scan: ImageSource) -> str:
    """Cut absolute paths down to their file names. A library may quote one, and reasons reach the pages."""
    for path in filter(None, (scan.path, scan.roi)):
        if path.parent != path.parent.parent:
            reason = reason.replace(f"{path.parent}/", "")
    return re.sub(r"(?<![\w./])/(?:[^\s/'\"`]+/)+", "", reason)


def failure_of(entry: CacheEntry) -> str | None:
    failed = entry.failure.is_file() and not entry.features.exists()
    return entry.failure.read_text(encoding="utf-8") if failed else None


def _last_change_ns(store: Path) -> int:
    # Deleting a chunk changes its folder's time.
    folders = [f"{store}/features", f"{store}/coords"]
    files = [entry.path for folder in folders for entry in os.scandir(folder)]
    return max(os.stat(path).st_mtime_ns for path in folders + files)  # noqa: PTH116  Path is too slow here.
