"""What the store already holds, told from names and times alone, so that only needed work is queued."""

import json
import os
from contextlib import suppress
from pathlib import Path

from bagflow import __version__
from bagflow.errors import InputError
from bagflow.stages.requests import Receipt, Shard, ShardStage
from bagflow.study.study import CacheEntry
from bagflow.utils.files import atomic_write, digest

SEAL = "zarr.json"
"""A store's last file to be written."""


def is_settled(item: CacheEntry) -> bool:
    """Whether its features are there, and nothing in them has been touched since they were last verified."""
    try:
        if _last_change_ns(item.features) > (item.features / SEAL).stat().st_mtime_ns:
            return False
        return is_current(item, json.loads((item.features / SEAL).read_bytes())["attributes"])
    except (FileNotFoundError, KeyError, ValueError):
        return False


def is_current(item: CacheEntry, attributes: dict[str, object]) -> bool:
    """A fresh copy of a corrupt file may have the same fingerprint, so it is read again."""
    return not attributes["dropped"] or attributes["stamp"] == item.stamp


def origin(item: CacheEntry) -> dict[str, object]:
    """The attributes that tie a store to its scan, and that `is_current` reads back."""
    return {"fingerprint": item.fingerprint, "stamp": item.stamp, "bagflow": __version__}


def settle(item: CacheEntry) -> None:
    """Note that every chunk has just been verified."""
    with suppress(PermissionError):  # another user's store
        os.utime(item.features / SEAL, ns=(_last_change_ns(item.features),) * 2)


def sign(shard: Shard, stage: ShardStage, failures: dict[Path, str]) -> None:
    """End a stage. Its failures are remembered, so that no later job queues only to meet them again."""
    for item in shard.items:
        if item.features in failures:
            _require_readable(item.scan.path)
            with atomic_write(_failure(shard, item)) as draft:
                draft.write_text(failures[item.features], encoding="utf-8")
    Receipt(failures=failures).save(shard.receipt(stage))


def reconcile(shard: Shard) -> None:
    """Snakemake sees only receipts: withdraw one whose results are gone, and write one that needs no job."""
    lacking: dict[ShardStage, list[CacheEntry]] = {
        "tile": [i for i in shard.items if not i.tile_set.exists()]
    }
    lacking["extract"] = [item for item in shard.items if not is_settled(item)]
    for stage, items in lacking.items():
        if not all(_failure(shard, item).exists() and not item.features.exists() for item in items):
            shard.receipt(stage).unlink(missing_ok=True)
            continue
        receipt = Receipt(
            failures={i.features: _failure(shard, i).read_text(encoding="utf-8") for i in items}
        )
        if not shard.receipt(stage).exists() or Receipt.load(shard.receipt(stage)) != receipt:
            receipt.save(shard.receipt(stage))


def _require_readable(scan: Path) -> None:
    """Planning saw the scan, so if this job cannot, the machine is at fault and nothing is excluded."""
    files = (file for file in scan.rglob("[!.]*") if file.is_file())
    if hidden := next((path for path in (scan, *files) if not os.access(path, os.R_OK)), None):
        raise InputError(
            f"This machine cannot read {hidden}. Check its permissions, and that its disk is mounted here."
        )


def _failure(shard: Shard, item: CacheEntry) -> Path:
    """A file that is written again, another limit or another bagflow deserves another try."""
    attempt = digest(item.stamp, shard.preprocessing.tiling.max_corrupt, __version__)
    return item.features.parents[1] / "failures" / f"{item.features.stem}.{attempt}.txt"


def _last_change_ns(store: Path) -> int:
    """Deleting a chunk changes its folder's time."""
    folders = [f"{store}/features", f"{store}/coords"]
    files = [entry.path for folder in folders for entry in os.scandir(folder)]
    return max(os.stat(path).st_mtime_ns for path in folders + files)  # noqa: PTH116  Path is too slow here.
