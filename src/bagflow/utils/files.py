"""Naming files, and writing them so that a kill cannot leave one half done."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bagflow.utils.ownership import RECORDER

DRAFT = ".draft-"


@contextmanager
def atomic_write(path: Path, *, first_wins: bool = False) -> Iterator[Path]:
    """Yield a draft to write, file or folder, which replaces `path` only if the block finishes.

    With `first_wins`, a folder that another run has put there meanwhile stays, since it may be in use.
    Inside `ownership.recording`, nothing is replaced: what is in the way is set aside.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=DRAFT, dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        yield draft
        if not first_wins and (recorder := RECORDER.get()) and recorder.covers(path):
            recorder.place(draft, path)
            return
        if path.is_dir() and not first_wins:
            discard(path)
        try:
            draft.replace(path)
        except OSError:
            if not (first_wins and path.is_dir()):
                raise


def discard(path: Path) -> None:
    """Delete a file or a folder, if it is there, so that no one ever sees a part of it."""
    with suppress(FileNotFoundError), TemporaryDirectory(prefix=DRAFT, dir=path.parent) as trash:
        path.rename(Path(trash, path.name))


def safe_name(text: str) -> str:
    """A file name for any id. One that had to change gains a hash, so two ids never share a name."""
    name = re.sub(r"[^\w.-]|^[.-]", "_", text).encode()[:100].decode(errors="ignore")
    return name if name == text else f"{name}-{digest(text)[:8]}"


def digest(*parts: object) -> str:
    """A short name for plain JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sort 2 before 10."""
    parts = re.split(r"([0-9]{1,100})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
