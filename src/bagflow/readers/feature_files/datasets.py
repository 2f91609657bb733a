"""The arrays of a feature file: its features, and the positions in it or beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bagflow.errors import COPY_AGAIN, SampleError, is_the_files_fault
from bagflow.readers.feature_files.files import companions
from bagflow.readers.feature_files.plain_tensors import map_plain_tensor
from bagflow.readers.slides.limits import MAX_TILES_IN_A_BAG

DATASETS = ("features", "feats", "patch_embeddings")
MAX_WIDTH = 16_384
MAX_COORDINATE = 1e8


@dataclass(frozen=True)
class Features:
    """A file's features as a table with a row for each instance. They are read only as they are sliced."""

    stored: Any
    file: h5py.File | None

    def __post_init__(self) -> None:
        shape = self.stored.shape or ()
        if not shape or self.stored.dtype.kind != "f" or sum(side != 1 for side in shape[:-1]) > 1:
            raise SampleError(f"Its features are {self.stored.dtype} of shape {shape}. Give a row a tile.")
        if not all(shape):
            raise SampleError("It holds no tiles. Look at the slide, and at how its tissue was found.")
        if len(self) > MAX_TILES_IN_A_BAG or self.width > MAX_WIDTH:
            limit = f"{MAX_TILES_IN_A_BAG:,} tiles of {MAX_WIDTH:,} values"
            raise SampleError(f"Its features, of shape {shape}, are over the limit of {limit}.")

    @property
    def width(self) -> int:
        return int(self.stored.shape[-1])

    def __len__(self) -> int:
        return int(max(self.stored.shape[:-1], default=1))

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        """Read some rows. Axes of length one, as in (1, N, D), are dropped."""
        index = tuple(0 if side == 1 else rows for side in self.stored.shape[:-1])
        return np.reshape(self.stored[index], (-1, self.width))


@contextmanager
def open_features(path: Path) -> Iterator[Features]:
    if path.suffix.lower() == ".pt":
        if (tensor := map_plain_tensor(path)) is None:
            from bagflow.readers.feature_files.tensors import read_tensor

            tensor = read_tensor(path)
        yield Features(tensor, None)
        return
    with _hdf5(path) as file:
        found = [dataset for name in DATASETS if (dataset := _dataset(file, name)) is not None]
        if not found:
            raise SampleError("It holds no `features` or `feats`. If it is a patch file, give the features.")
        yield Features(found[0], file)


def read_positions(path: Path, file: h5py.File | None) -> tuple[NDArray[np.float64] | None, dict[str, Any]]:
    """Read the file's positions, or else a companion's, with the attributes of every file that agrees."""
    coords, attributes = _coords(file) if file is not None else (None, {})
    for companion in reversed(companions(path)):
        with _hdf5(companion) as other:
            theirs, more = _coords(other)
        if coords is None or (theirs is not None and np.array_equal(coords, theirs)):
            coords, attributes = theirs, more | attributes
    return coords, attributes


@contextmanager
def _hdf5(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, locking=False) as file:
            yield file
    except OSError as error:
        if not is_the_files_fault(error):
            raise
        raise SampleError(f"{path.name} is damaged, or is not HDF5. {COPY_AGAIN}") from error


def _dataset(file: h5py.File, name: str) -> h5py.Dataset | None:
    """Find a dataset that the file itself holds. HDF5 can also point at other files."""
    found = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    return found if isinstance(found, h5py.Dataset) and not (found.external or found.is_virtual) else None


def _coords(file: h5py.File) -> tuple[NDArray[np.float64] | None, dict[str, Any]]:
    if (stored := _dataset(file, "coords")) is None:
        return None, {}
    shape = stored.shape or ()
    is_table = (
        shape[-1:] == (2,) and sum(side != 1 for side in shape[:-1]) <= 1 and stored.dtype.kind in "iuf"
    )
    if is_table and stored.size <= 2 * MAX_TILES_IN_A_BAG:
        coords = stored[()].astype(np.float64).reshape(-1, 2)
        if (abs(coords) < MAX_COORDINATE).all():
            return coords, dict(stored.attrs)
    raise SampleError("Its `coords` are not an x and a y for each tile. Extract it again.")
