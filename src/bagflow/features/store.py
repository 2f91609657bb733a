"""The feature store: a Zarr group for each scan, written once and renamed into place.

Zarr reads a missing chunk as the array's fill value. Ours are values that no store holds, and every chunk
has a checksum, so damage of either kind is an error.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, overload

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec

from bagflow.errors import InputError
from bagflow.readers.base import Positions

FORMAT_VERSION = 1
CHUNK_ROWS = 4096
NO_POSITION = -(2**62)
ARRAYS = ("features", "coords")


class DamagedStoreError(InputError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"The feature store {path} is damaged ({cause}). Run again to recompute it.")


def _damaged(path: Path, cause: object) -> DamagedStoreError:
    """A disk can rot and change no file's time. Backdating the seal has the next run verify the store."""
    with suppress(OSError):
        os.utime(path / "zarr.json", (0, 0))
    return DamagedStoreError(path, cause)


def write_arrays(
    path: Path, batches: Iterable[tuple[Positions, NDArray[np.float16]]], max_rows: int, width: int
) -> int:
    """Write the batches a chunk at a time, and return the rows written. `seal` completes the store."""
    chunk_rows = -(-max_rows // -(-max_rows // CHUNK_ROWS))  # equal chunks: the last is stored whole
    group = zarr.create_group(path)
    features = _create(group, "features", (max_rows, width), chunk_rows, np.float16, np.nan)
    coords, written = [], 0
    waiting: list[NDArray[np.float16]] = []
    rows = 0
    for positions, values in batches:
        coords.append(positions)
        waiting.append(values)
        rows += len(values)
        while rows - written >= chunk_rows:
            chunk, *waiting = np.split(np.concatenate(waiting), [chunk_rows])
            features[written : written + chunk_rows] = chunk
            written += chunk_rows
    if rows:
        features[written:rows] = np.concatenate(waiting)
        features.resize((rows, width))
        positions = np.concatenate(coords)
        _create(group, "coords", positions.shape, rows, np.int64, NO_POSITION)[:] = positions
    return rows


def seal(path: Path, attributes: Mapping[str, Any]) -> None:
    zarr.open_group(path, mode="r+").attrs.update({**attributes, "format_version": FORMAT_VERSION})


def _create(
    group: zarr.Group, name: str, shape: tuple[int, ...], chunk_rows: int, dtype: type, fill: float
) -> "zarr.Array[Any]":
    return group.create_array(
        name,
        shape=shape,
        chunks=(chunk_rows, shape[1]),
        dtype=dtype,
        fill_value=fill,
        compressors=Crc32cCodec(),
        chunk_key_encoding={"name": "default", "separator": "."},
    )


class Store:
    """One scan's features, for reading."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        try:
            group = zarr.open_group(self.path, mode="r")
            self.attributes: dict[str, Any] = dict(group.attrs)
            version = self.attributes["format_version"]
            if version <= FORMAT_VERSION:
                self._features, self._coords = (zarr.open_array(self.path / n, mode="r") for n in ARRAYS)
        except (FileNotFoundError, KeyError, ValueError) as error:
            raise _damaged(self.path, error) from error
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer bagflow. Upgrade to read it.")

    def __len__(self) -> int:
        return int(self._features.shape[0])

    def features(self, rows: slice = slice(None)) -> NDArray[np.float16]:
        values = self._read(self._features, rows)
        if np.isnan(values[:, 0]).any():
            raise _damaged(self.path, "a chunk of features is missing")
        return values

    def coords(self) -> Positions:
        values = self._read(self._coords, slice(None))
        if values[0, 0] == NO_POSITION:
            raise _damaged(self.path, "the coordinates are missing")
        return values

    def _read(self, array: "zarr.Array[Any]", rows: slice) -> NDArray[Any]:
        try:
            return np.asarray(array[rows])
        except ValueError as error:
            raise _damaged(self.path, "a chunk fails its checksum") from error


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
