"""The store's list of the studies that use it, which is what `bagflow clean` spares."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import digest
from bagflow.utils.settings import Settings


class Registration(Settings):
    study_id: str
    places: list[Path]
    """Its folder, and the same from the store, so that the two can move together."""
    keys: list[str]
    """The names of all that it has used. They count for as long as the folder cannot be found."""


def keys_of(studies: Iterable[Study]) -> set[str]:
    entries = (entry for study in studies for entry in study.entries.values())
    return {key for entry in entries for key in (entry.tile_set.stem, entry.features.stem)}


def register(paths: ResultPaths, study_id: str, studies: Iterable[Study], store: Path) -> None:
    folder = paths.folder.resolve()
    file, keys, known = store / "studies" / f"{digest(study_id, str(folder))}.json", keys_of(studies), None
    with suppress(FileNotFoundError, ValueError):
        keys.update((known := Registration.load(file)).keys)
    places = [folder, Path(os.path.relpath(folder, store.resolve()))]
    if (registration := Registration(study_id=study_id, places=places, keys=sorted(keys))) != known:
        with suppress(OSError):  # nothing can be cleaned out of a read-only store
            registration.save(file)
