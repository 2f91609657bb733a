"""A journal of the results that bagflow writes, so that it never removes or overwrites anything else."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from os.path import abspath, lexists
from pathlib import Path

EARLIER = "earlier"

log = logging.getLogger(__name__)


@dataclass
class SetAside:
    """Moves files of `folder` to the same place in `folder`/earlier/<date and time>."""

    folder: Path
    destination: Path | None = None

    def move(self, paths: Iterable[Path]) -> None:
        for path in filter(lexists, paths):
            target = (self.destination or self._new_destination()) / path.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)  # a folder of the results may be a link to another disk
            _remove_empty_parents(path, self.folder)

    def _new_destination(self) -> Path:
        now = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
        names = (f"{now}_{number}" if number else now for number in count())
        self.destination = next(path for name in names if not (path := self.folder / EARLIER / name).exists())
        log.info(f"Earlier results are kept in {abspath(self.destination)}")  # noqa: PTH100
        return self.destination


@dataclass
class Recorder:
    folder: Path
    journal: Path
    set_aside: SetAside
    written: set[Path] = field(default_factory=set)

    def covers(self, path: Path) -> bool:
        """Tell whether a path is a result. What lies in a hidden folder, such as a draft, is not."""
        inside = path.is_relative_to(self.folder)
        return inside and not any(part.startswith(".") for part in path.relative_to(self.folder).parts)

    def place(self, draft: Path, path: Path) -> None:
        """Move a draft into place. A folder's files join whatever else the folder holds."""
        files = [file for file in draft.rglob("*") if not file.is_dir()] if draft.is_dir() else [draft]
        targets = {file: path / file.relative_to(draft) for file in files}
        self.set_aside.move(target for target in targets.values() if target not in self.written)
        self.journal.parent.mkdir(parents=True, exist_ok=True)
        with self.journal.open("a", encoding="utf-8") as journal:  # first, so that a kill leaves no stray
            for file, target in targets.items():
                print(json.dumps([str(target.relative_to(self.folder)), _stamp(file)]), file=journal)
        for file, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
        self.written.update(targets.values())


RECORDER: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@contextmanager
def recording(folder: Path, journal: Path) -> Iterator[None]:
    """List in `journal` each `atomic_write` into `folder`.

    What the journal already lists is replaced, unless it has been changed. All else in the way is set aside.
    """
    ours = {path for path, stamp in recorded(folder, journal).items() if _is_unchanged(path, stamp)}
    token = RECORDER.set(Recorder(folder, journal, SetAside(folder), ours))
    try:
        yield
    finally:
        RECORDER.reset(token)


def recorded(folder: Path, journal: Path) -> dict[Path, list[int]]:
    """Return the files that a journal lists, each with the size and time that it was written with."""
    files = {}
    for line in journal.read_text(encoding="utf-8").splitlines() if journal.is_file() else ():
        with suppress(ValueError):  # a line that a kill or a full disk cut short
            name, stamp = json.loads(line)
            if not Path(name).is_absolute() and ".." not in Path(name).parts:
                files[folder / name] = stamp
    return files


def remove_recorded(folder: Path, journal: Path) -> None:
    """Delete the files that a journal lists. One that has been changed since is set aside instead."""
    set_aside = SetAside(folder)
    for path, stamp in recorded(folder, journal).items():
        if _is_unchanged(path, stamp):
            path.unlink()
            _remove_empty_parents(path, folder)
        else:
            set_aside.move([path])
    if journal.exists():
        journal.write_bytes(b"")


def _is_unchanged(path: Path, stamp: list[int]) -> bool:
    return lexists(path) and _stamp(path) == stamp


def _stamp(path: Path) -> list[int]:
    status = path.lstat()
    return [status.st_size, status.st_mtime_ns]


def _remove_empty_parents(path: Path, folder: Path) -> None:
    with suppress(OSError):
        for parent in path.relative_to(folder).parents[:-1]:
            (folder / parent).rmdir()
