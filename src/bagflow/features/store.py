"""The feature store: a Zarr group for each scan, written once and renamed into place.

Every chunk has a checksum, so a damaged chunk is an error, as is a missing one.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import InputError
from bagflow.features.zarr_arrays import DAMAGE, METADATA, Array, read_attributes, write_array, write_group
from bagflow.readers.base import Positions

FORMAT_VERSION = 1
CHUNK_ROWS = 4096


class DamagedStoreError(InputError):
    def __init__(self, path: Path, cause: object) -> None:
        state = (
            f"damaged ({cause})" if path.exists() else "not found, or the study has been moved away from it"
        )
        super().__init__(f"The feature store {path} is {state}. Run again to recompute it.")


def write_arrays(
    path: Path, batches: Iterable[tuple[Positions, NDArray[np.float16]]], max_rows: int, width: int
) -> int:
    """Write the batches a chunk at a time, and return the rows written. `seal` completes the store."""
    chunk_rows = -(-max_rows // -(-max_rows // CHUNK_ROWS))  # equal chunks: the last is stored whole
    coords = []

    def features() -> Iterator[NDArray[np.float16]]:
        for positions, values in batches:
            coords.append(positions)
            yield values

    if rows := write_array(path / "features", features(), (chunk_rows, width), "float16"):
        write_array(path / "coords", coords, (rows, coords[0].shape[1]), "int64")
    return rows


def seal(path: Path, attributes: Mapping[str, Any]) -> None:
    write_group(path, {**attributes, "format_version": FORMAT_VERSION})


class Store:
    """One scan's features, for reading."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        with self._reporting_damage():
            self.attributes = read_attributes(self.path)
            is_newer = self.attributes["format_version"] > FORMAT_VERSION
        if is_newer:
            raise InputError(f"{path} was written by a newer bagflow. Upgrade to read it.")
        with self._reporting_damage():
            self._features = Array(self.path / "features", "float16")
            self._coords = Array(self.path / "coords", "int64")

    def __len__(self) -> int:
        return self._features.rows

    def features(self, rows: slice = slice(None)) -> NDArray[np.float16]:
        with self._reporting_damage():
            return self._features.read(rows)

    def coords(self) -> Positions:
        with self._reporting_damage():
            return self._coords.read()

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            # A disk can rot and change no file's time. Backdating the seal has the next run verify the store.
            with suppress(OSError):
                os.utime(self.path / METADATA, (0, 0))
            cause = "a file is missing" if isinstance(error, OSError) else error
            raise DamagedStoreError(self.path, cause) from error


def is_intact(path: Path) -> bool:
    """Whether every chunk is there and unaltered. Reads the whole store, a part at a time."""
    try:
        store = Store(path)
        store.coords()
        for start in range(0, len(store), 8 * CHUNK_ROWS):
            store.features(slice(start, start + 8 * CHUNK_ROWS))
    except DamagedStoreError:
        return False
    return True


class StoredBags(Sequence[NDArray[np.float16]]):
    """Bags that are read when asked for. Each is its stores' instances, one store after another."""

    def __init__(self, stores: Sequence[Sequence[Store]]) -> None:
        self.stores = stores

    def __len__(self) -> int:
        return len(self.stores)

    @overload
    def __getitem__(self, index: int) -> NDArray[np.float16]: ...
    @overload
    def __getitem__(self, index: slice) -> "StoredBags": ...
    def __getitem__(self, index: int | slice) -> "NDArray[np.float16] | StoredBags":
        if isinstance(index, slice):
            return StoredBags(self.stores[index])
        parts = [store.features() for store in self.stores[index]]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
