"""`bagflow clean`: what in a store no study uses, and what killed jobs left behind."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import time

from bagflow.errors import InputError
from bagflow.study.history import History
from bagflow.study.manifest import Manifest
from bagflow.study.paths import ResultPaths
from bagflow.study.registry import Registration, keys_of
from bagflow.study.study import Study
from bagflow.utils.files import DRAFT

ABANDONED_AFTER_HOURS = 24
"""A younger draft may belong to a job that is still running, on any machine."""
KEY = "[0-9a-f]{24}"
OUR_NAMES = {"features": rf"({KEY})\.zarr", "layouts": rf"({KEY})\.npz", "failures": rf"({KEY})\.{KEY}\.txt"}
"""Whatever else these folders hold is not bagflow's."""


@dataclass(frozen=True)
class Leftovers:
    paths: list[Path]
    missing_studies: list[Path]
    """Where studies were that may have been deleted, or only moved. Their features are not among `paths`."""


def leftovers(store: Path, forget_missing: bool = False) -> Leftovers:
    """With `forget_missing`, a study that cannot be found counts as deleted."""
    if not (records := [file for file in store.glob("studies/*") if re.fullmatch(KEY, file.stem)]):
        raise InputError(
            f"{store} is not a store of bagflow's. Give the folder that the config's `store` names."
        )
    registered = {file: _read(file, store) for file in records}
    places = {place for registration in registered.values() for place in registration.places}
    # A renamed study is found beside its old name.
    beside = {folder for parent in {place.parent for place in places} for folder in parent.glob("*")}
    found = [paths for paths in map(ResultPaths, sorted(beside)) if _is_a_study(paths)]
    ids = {History.of(paths).study_id for paths in found}
    missing = {
        file: registration
        for file, registration in registered.items()
        if registration.study_id not in ids
        and (registration.study_id or not any(_is_a_study(ResultPaths(p)) for p in registration.places))
    }
    used = keys_of(study for paths in found for study in _studies(paths))
    if not forget_missing:
        used.update(key for registration in missing.values() for key in registration.keys)
    # Version 0.1 did not list what a study uses, so while one of its studies is missing, anything may be.
    unknown = not forget_missing and any(not registration.study_id for registration in missing.values())
    unused = [path for path, key in _stored(store) if key not in used and not unknown]
    drafts = [*store.glob(f"{DRAFT}*"), *store.glob(f"*/{DRAFT}*")]
    for paths in (paths for paths in found if paths.folder in places):
        drafts += paths.folder.rglob(f"{DRAFT}*")
    abandoned = [draft for draft in drafts if draft.is_dir() and _is_abandoned(draft)]
    if forget_missing:
        return Leftovers(sorted({*unused, *abandoned, *missing}), [])
    return Leftovers(sorted({*unused, *abandoned}), sorted({r.places[0] for r in missing.values()}))


def size_bytes(path: Path) -> int:
    return sum(part.stat().st_size for part in (path, *path.rglob("*")) if part.is_file())


def _read(file: Path, store: Path) -> Registration:
    if file.suffix:
        try:
            registration = Registration.load(file)
        except ValueError as error:
            raise InputError(f"{file} is damaged. Delete it, and run each study again first.") from error
    else:  # version 0.1 kept only the folder
        registration = Registration(study_id="", places=[Path(os.fsdecode(file.read_bytes()))], keys=[])
    starts = store.resolve(), store.absolute()  # they differ once the store has been moved behind a link
    places = [Path(os.path.normpath(start / place)) for place in registration.places for start in starts]
    # In a copy of a whole project, the place from the store is the copy's, and the absolute one another's.
    ours = [
        place for place in places[::-1] if History.of(ResultPaths(place)).study_id == registration.study_id
    ]
    return registration.model_copy(update={"places": ours[:1] or places})


def _is_a_study(paths: ResultPaths) -> bool:
    return any(os.access(path, os.R_OK) for path in (paths.history, paths.study))


def _stored(store: Path) -> Iterator[tuple[Path, str]]:
    for folder, pattern in OUR_NAMES.items():
        yield from (
            (path, match[1])
            for path in store.glob(f"{folder}/*")
            if (match := re.fullmatch(pattern, path.name))
        )


def _result_folders(paths: ResultPaths) -> Iterator[ResultPaths]:
    targets = [paths, *map(ResultPaths, paths.target("").folder.glob("*"))]
    yield from targets
    yield from (ResultPaths(folder) for target in targets for folder in target.external("").folder.glob("*"))


def _studies(paths: ResultPaths) -> Iterator[Study]:
    """Load the study as it last ran, and as it was last planned."""
    files = [folder.study for folder in _result_folders(paths)]
    if runs := list(paths.manifest("run").parent.glob("run-*.json")):
        planned = Manifest.load(max(runs, key=os.path.getmtime)).folders.values()
        files += [paths.manifest(folder.study.stem) for folder in planned]
    yield from (Study.load(file) for file in files if file.exists())


def _is_abandoned(folder: Path) -> bool:
    last_written = max(part.stat().st_mtime for part in (folder, *folder.rglob("*")))
    return time() - last_written > ABANDONED_AFTER_HOURS * 3600
