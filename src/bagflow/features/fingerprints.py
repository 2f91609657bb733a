"""Telling whether a scan's content has changed, without reading gigabytes of it.

A fingerprint hashes a file's size and blocks sampled from it, so two files can share one. The store therefore
keeps the checksum of the whole scan that first had each fingerprint, and a scan that differs from it takes
its own checksum as its fingerprint.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bagflow.utils.files import atomic_write, digest, file_sha256
from bagflow.utils.source import source_digest

BLOCK_BYTES = 16_384
BLOCKS = 64
"""For a scan as a whole, though each of its files gives at least its start, middle and end."""
WHOLE_BELOW_BYTES = 4 * 2**20
UNCOMPRESSED = (".nii", ".nrrd", ".mha", ".raw", ".img")
"""Volumes of one shape have one size, and could differ between any sampled blocks: these are read whole."""


class Fingerprint(NamedTuple):
    content: str
    """Survives copying and moving."""
    stamp: str
    """Changes whenever a file is written."""
    n_bytes: int


class Fingerprints:
    """Remembers each scan's fingerprint until one of its files is written, replaced or renamed."""

    def __init__(self, store: Path) -> None:
        self.store, self._cache = store, store / "fingerprints.json"
        self._known: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):  # it is only a cache
            self._known = dict(json.loads(self._cache.read_bytes()))
        self._saved = dict(self._known)
        self._new_checksums: dict[str, str] = {}
        self._readers = source_digest("bagflow.readers.preprocessing")

    def of(self, files: Sequence[Path], exact: bool = True) -> Fingerprint:
        """Without `exact`, the files are read whole only if they have been rewritten where they lay."""
        stats = [file.stat() for file in files]
        stamp = digest([(stat.st_size, stat.st_mtime_ns) for stat in stats])
        state = digest(stamp, [(stat.st_ino, stat.st_ctime_ns) for stat in stats])
        name = digest([str(file) for file in files])
        content, seen = self._known.get(name, ("", None))
        if seen != state:
            sampled = digest([_sampled(file, len(files)) for file in files])
            content = self._disambiguated(sampled, files, exact, rewritten=seen is not None)
            self._known[name] = [content, state]
        return Fingerprint(content, stamp, sum(stat.st_size for stat in stats))

    def remember(self, question: object, answer: Callable[[], int]) -> int:
        """Ask the readers something about a scan just once for each version of them."""
        name = digest(question)
        if self._known.get(name, (0, None))[1] != self._readers:
            self._known[name] = [int(answer()), self._readers]
        return int(self._known[name][0])

    def save(self) -> None:
        with suppress(OSError):  # a read-only store still serves a study
            for sampled, whole in self._new_checksums.items():
                _keep_checksum(self.store, sampled, whole)
            if self._known != self._saved:
                with atomic_write(self._cache) as draft:
                    draft.write_text(json.dumps(self._known))

    def _disambiguated(self, sampled: str, files: Sequence[Path], exact: bool, rewritten: bool) -> str:
        if _is_read_whole(files):
            return sampled
        kept = _checksum_file(self.store, sampled)
        first = self._new_checksums.get(sampled) or (kept.read_text() if kept.is_file() else None)
        # Once a second scan has shared this fingerprint, any scan that has it could be either.
        if not (exact or (first and (rewritten or _checksum_file(self.store, f"{sampled}-shared").exists()))):
            return sampled
        whole = _checksum(files)
        if whole == (first or self._new_checksums.setdefault(sampled, whole)):
            return sampled
        self._new_checksums[f"{sampled}-shared"] = whole
        return whole


def record_checksum(store: Path, fingerprint: str, files: Sequence[Path]) -> None:
    """Keep the checksum of a scan that has just been extracted, so that a later edit in place is noticed."""
    if not _is_read_whole(files) and not _checksum_file(store, fingerprint).exists():
        _keep_checksum(store, fingerprint, _checksum(files))


def _checksum_file(store: Path, fingerprint: str) -> Path:
    return store / "checksums" / f"{fingerprint}.txt"


def _keep_checksum(store: Path, fingerprint: str, checksum: str) -> None:
    with atomic_write(_checksum_file(store, fingerprint)) as draft:
        draft.write_text(checksum)


def _checksum(files: Sequence[Path]) -> str:
    return digest([file_sha256(file) for file in files])


def _is_read_whole(files: Sequence[Path]) -> bool:
    return not any(_blocks(file, len(files)) for file in files)


def _blocks(path: Path, files_in_scan: int) -> int:
    """Count the blocks to sample from a file. 0 means that it is read whole."""
    blocks = max(3, BLOCKS // files_in_scan)
    is_small = path.stat().st_size <= max(WHOLE_BELOW_BYTES // files_in_scan, blocks * BLOCK_BYTES)
    return 0 if is_small or path.suffix.lower() in UNCOMPRESSED else blocks


def _sampled(path: Path, files_in_scan: int) -> str:
    if not (blocks := _blocks(path, files_in_scan)):
        return file_sha256(path)
    size = path.stat().st_size
    sampled = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for block in range(blocks):
            file.seek((size - BLOCK_BYTES) * block // (blocks - 1))
            sampled.update(file.read(BLOCK_BYTES))
    return sampled.hexdigest()
