"""Telling whether a scan's content has changed, without reading gigabytes of it."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bagflow.utils.files import atomic_write, digest

BLOCK_BYTES = 16_384
BLOCKS = 64
"""For a scan as a whole, though each of its files gives at least its start, middle and end."""
WHOLE_BELOW_BYTES = 4 * 2**20
UNCOMPRESSED = (".nii", ".nrrd", ".mha", ".raw")
"""Volumes of one shape have one size, and could differ between any sampled blocks: these are read whole."""


class Fingerprint(NamedTuple):
    content: str
    """Survives copying and moving."""
    stamp: str
    """Changes whenever a file is written."""
    n_bytes: int


class Fingerprints:
    """Remembers each scan's fingerprint by its path, size and time."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self._cache = cache = store / "fingerprints.json"
        self._known = json.loads(cache.read_bytes()) if cache.exists() else {}
        self._changed = False

    def of(self, files: Sequence[Path]) -> Fingerprint:
        stats = [file.stat() for file in files]
        stamp = digest([(stat.st_size, stat.st_mtime_ns) for stat in stats])
        name = digest([str(file) for file in files])
        if self._known.get(name, ["", ""])[1] != stamp:
            self._known[name] = [digest([_content(file, len(files)) for file in files]), stamp]
            self._changed = True
        return Fingerprint(self._known[name][0], stamp, sum(stat.st_size for stat in stats))

    def save(self) -> None:
        if self._changed:
            with atomic_write(self._cache) as draft:
                draft.write_text(json.dumps(self._known))


def _content(path: Path, files_in_scan: int) -> str:
    size, blocks = path.stat().st_size, max(3, BLOCKS // files_in_scan)
    with path.open("rb") as file:
        if size <= max(WHOLE_BELOW_BYTES // files_in_scan, blocks * BLOCK_BYTES) or _uncompressed(path):
            return hashlib.file_digest(file, "sha256").hexdigest()
        sampled = hashlib.sha256(str(size).encode())
        for block in range(blocks):
            file.seek((size - BLOCK_BYTES) * block // (blocks - 1))
            sampled.update(file.read(BLOCK_BYTES))
        return sampled.hexdigest()


def _uncompressed(path: Path) -> bool:
    return path.suffix.lower() in UNCOMPRESSED
