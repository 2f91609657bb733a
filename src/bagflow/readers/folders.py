"""The files of a folder or of a zip archive, which is read in place and never unpacked."""

import io
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, TypeVar, cast

from bagflow.errors import COPY_AGAIN, SampleError
from bagflow.readers.errors import reader_errors
from bagflow.utils.files import natural_order

MAX_UNPACKED_BYTES = 32 * 10**9
MAX_MEMBER_BYTES = 2 * 10**9
MAX_RATIO, ANY_RATIO_BELOW_BYTES = 50, 100 * 10**6
"""Scans shrink to about a third in a zip. One that swells far more is refused, unless it stays small."""
UNZIP = "Unzip it, and give the folder."

Series = TypeVar("Series")


@dataclass(frozen=True)
class Member:
    """A file on disk, or in an open archive. Threads may read members of one archive at once."""

    relative: str
    """Its path from the folder or the archive, with forward slashes."""
    root: Path | zipfile.ZipFile

    @classmethod
    def of(cls, file: Path) -> "Member":
        return cls(file.name, file.parent)

    @property
    def name(self) -> str:
        return self.relative.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def folder(self) -> str:
        return self.relative.rpartition("/")[0] or "."

    def named(self, extensions: tuple[str, ...]) -> bool:
        return self.relative.lower().endswith(extensions)

    def open(self) -> IO[bytes]:
        if isinstance(self.root, Path):
            return (self.root / self.relative).open("rb")
        return cast(IO[bytes], _BoundedStream(self.root, self.relative))

    def read(self, n_bytes: int = -1) -> bytes:
        with self.open() as file:
            return file.read(n_bytes)


class _BoundedStream(io.BufferedIOBase):
    """An archive's member. zipfile inflates all that is asked for, even past the member's stated size."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._stream, self._size = archive.open(name), archive.getinfo(name).file_size

    def read(self, size: int | None = -1) -> bytes:
        return self._stream.read(self._size if size is None or size < 0 else min(size, self._size))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return True


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def members(path: Path, max_files: int) -> list[Member]:
    """List a folder or a zip at any depth, in natural order. Any other file is its own only member."""
    found = list(islice(walk(path), max_files + 1))
    if len(found) > max_files:
        raise SampleError(f"{path.name} holds over {max_files:,} files. Give each scan its own folder.")
    return sorted(found, key=lambda member: natural_order(member.relative))


def files_on_disk(folder: Path, max_files: int) -> list[Path]:
    """List a folder's files in the order in which they are fingerprinted."""
    return sorted(folder / member.relative for member in members(folder, max_files))


def walk(path: Path) -> Iterator[Member]:
    """Yield the members in no order. Hidden ones are left out, as macOS adds a `._` twin to every file."""
    if is_zip(path):
        archive = _open_zip(path)
        for name in dict.fromkeys(archive.namelist()):
            if not name.endswith("/") and not re.search(r"(^|/)(\.[^./]|__MACOSX/)", name):
                yield Member(name, archive)
    elif path.is_dir():
        yield from (Member(name, path) for name in _visible_files(str(path), ""))
    else:
        yield Member.of(path)


def choose_series(
    series: Mapping[str, Series],
    wanted: str | None,
    describe: Callable[[Series], str],
    aliases: Callable[[Series], Sequence[str]] = lambda _: (),
) -> Series:
    """Return the only series, or the only one that the sheet's `series` column names."""
    matches = [
        one
        for name, one in series.items()
        if not wanted or wanted.strip().casefold() in (text.casefold() for text in (name, *aliases(one)))
    ]
    if len(matches) == 1:
        return matches[0]
    problem = "The `series` value does not pick out one series" if wanted else "There are several series"
    listing = "; ".join(f"{name} ({describe(one)})" for name, one in islice(series.items(), 40))
    raise SampleError(f"{problem}. Put one of these names in the sheet's `series` column: {listing}.")


def _visible_files(folder: str, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_file():
                yield prefix + entry.name
            elif entry.is_dir(follow_symlinks=False):
                yield from _visible_files(entry.path, f"{prefix}{entry.name}/")


def _open_zip(path: Path) -> zipfile.ZipFile:
    """Open an archive that is within the limits. It closes when its last member is dropped."""
    with reader_errors(lambda _: SampleError(f"{path.name} is truncated, or is not a zip. {COPY_AGAIN}")):
        archive = zipfile.ZipFile(path)
    entries = archive.infolist()
    if any(entry.flag_bits & 1 for entry in entries):
        raise SampleError(f"{path.name} needs a password. {UNZIP}")
    # Python inflates the other methods with no bound on memory, or not at all.
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise SampleError(f"{path.name} is compressed by another method than Deflate. {UNZIP}")
    sizes = [entry.file_size for entry in entries]
    allowed = min(max(MAX_RATIO * path.stat().st_size, ANY_RATIO_BELOW_BYTES), MAX_UNPACKED_BYTES)
    if sum(sizes) > allowed or max(sizes, default=0) > MAX_MEMBER_BYTES:
        raise SampleError(
            f"{path.name} unpacks to {sum(sizes) / 1e9:,.1f} GB. The limit is {MAX_RATIO} times its size, "
            f"{MAX_UNPACKED_BYTES // 10**9} GB in all and {MAX_MEMBER_BYTES // 10**9} GB a file. {UNZIP}"
        )
    return archive
