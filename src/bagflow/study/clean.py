"""`bagflow clean`: what in a store no study uses, and what killed jobs left behind."""

import os
from collections.abc import Iterator
from pathlib import Path
from time import time

from bagflow.errors import InputError
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import DRAFT, atomic_write, digest

ABANDONED_AFTER_HOURS = 24
"""A younger draft may belong to a job that is still running, on any machine."""


def register(folder: Path, store: Path) -> None:
    """Tell the store of a study that uses it. The path is relative, so that the two can move together."""
    relative = os.path.relpath(folder.resolve(), store.resolve())
    if not (entry := store / "studies" / digest(relative)).exists():
        with atomic_write(entry) as draft:
            draft.write_bytes(os.fsencode(relative))


def leftovers(store: Path) -> list[Path]:
    if not (store / "studies").is_dir():
        raise InputError(
            f"{store} is not a store of bagflow's. Give the folder that the config's `store` names."
        )
    folders = [
        store.resolve() / os.fsdecode(entry.read_bytes()) for entry in (store / "studies").glob("[!.]*")
    ]
    used = {
        path.stem
        for folder in folders
        for study in _studies(folder)
        for entry in study.entries.values()
        for path in (entry.tile_set, entry.features)
    }
    kept = (path for part in ("features", "layouts", "failures") for path in (store / part).glob("[!.]*"))
    drafts = [*store.glob(f"{DRAFT}*"), *store.glob(f"*/{DRAFT}*")]
    drafts += [draft for folder in folders for draft in folder.resolve().rglob(f"{DRAFT}*")]
    unused = [path for path in kept if path.name.partition(".")[0] not in used]
    return sorted({*unused, *(draft for draft in drafts if _is_abandoned(draft))})


def size_bytes(path: Path) -> int:
    return sum(part.stat().st_size for part in (path, *path.rglob("*")) if part.is_file())


def _studies(folder: Path) -> Iterator[Study]:
    """As it was last run, and as it was last planned."""
    paths = ResultPaths(folder)
    planned = sorted(paths.manifest("study").parent.glob("study-*.json"), key=os.path.getmtime)
    yield from (Study.load(file) for file in (paths.study, *planned[-1:]) if file.exists())


def _is_abandoned(draft: Path) -> bool:
    return (
        time() - max(part.stat().st_mtime for part in (draft, *draft.rglob("*")))
        > ABANDONED_AFTER_HOURS * 3600
    )
