"""Reading the feature files of CLAM, TRIDENT and STAMP."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite, isqrt
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.sample import ImageSource
from bagflow.errors import COPY_AGAIN, SampleError, is_the_files_fault
from bagflow.readers.base import Positions
from bagflow.readers.feature_files.modality import MICRONS, ORDER, PIXELS, UNKNOWN, companions, spacing
from bagflow.readers.feature_files.settings import Imported
from bagflow.readers.slides.limits import MAX_TILES_IN_A_BAG

DATASETS = ("features", "feats", "patch_embeddings")
MAX_WIDTH = 16_384
MAX_COORDINATE = 1e8
ROWS_AT_ONCE = 4096
OLD_STAMP_PX, OLD_STAMP_UM = 224, 256


@dataclass(frozen=True)
class Tiles:
    """All that a file says, but for the features themselves."""

    tool: str
    coords: Positions
    unit: str
    extent: float | None
    preprocessing: dict[str, dict[str, object]]


def read_tiles(scan: ImageSource, settings: Imported) -> Tiles:
    with _opened(scan.path) as (features, file):
        rows, width = features.shape
        coords, about = _positions(scan.path, file)
        is_stamp = file is not None and features.name != "/features"
        if file is not None:
            about |= {**file.attrs, **features.attrs}
    if coords is not None and len(coords) != rows:
        raise SampleError(f"It has {rows:,} tiles but {len(coords):,} positions. Extract it again.")

    unit, scale, tile = PIXELS, 1.0, UNKNOWN
    if is_stamp:
        tool, unit, extent = "STAMP", MICRONS, _number(about, "tile_size_um") or _number(about, "tile_size")
        if coords is not None and "unit" not in about and "tile_size_um" not in about:
            if (extent or spacing(coords.round().astype(np.int64))) != OLD_STAMP_PX:
                raise SampleError("It does not state the unit of its positions. Extract it again with STAMP.")
            scale, extent = OLD_STAMP_UM / OLD_STAMP_PX, OLD_STAMP_UM
        tile = f"{extent:g} µm" if extent else UNKNOWN
        if scan.mpp:
            unit, scale, extent = PIXELS, scale / scan.mpp, extent and round(extent / scan.mpp)
    elif magnification := _number(about, "target_magnification"):
        tool, extent = "TRIDENT", _number(about, "patch_size_level0") or settings.tile_px
        tile = f"{_number(about, 'patch_size') or 0:g} px at {magnification:g}x"
    else:
        size, downsample = _number(about, "patch_size"), _number(about, "downsample")
        downsample = downsample or (None if _number(about, "patch_level") else 1)
        tool, extent = "CLAM", round(size * downsample) if size and downsample else settings.tile_px
    if coords is None:
        coords = np.column_stack(np.divmod(np.arange(rows), isqrt(rows - 1) + 1)[::-1])
        unit, scale, extent = ORDER, 1, 1

    name = about.get("extractor", about.get("encoder", ""))
    name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
    encoder = {"name": (settings.encoder or UNKNOWN) if name in ("", UNKNOWN) else name, "width": int(width)}
    preprocessing: dict[str, Any] = {"imported": {"tile": tile}, "encoder": encoder}
    return Tiles(tool, np.rint(coords * scale).astype(np.int64), unit, extent, preprocessing)


def read_features(path: Path) -> Iterator[NDArray[np.float16]]:
    """ROWS_AT_ONCE at a time."""
    with _opened(path) as (features, _):
        for start in range(0, len(features), ROWS_AT_ONCE):
            with np.errstate(over="ignore"):
                values = features[start : start + ROWS_AT_ONCE].astype(np.float16)
            if not np.isfinite(values).all():
                raise SampleError("Some of its features are not finite in float16. Extract it again.")
            yield values


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, h5py.File | None]]:
    """The features, not yet read, and the HDF5 file if they are in one."""
    if path.suffix.lower() == ".pt":
        yield _checked(_tensor(path)), None
        return
    with _hdf5(path) as file:
        found = [dataset for name in DATASETS if (dataset := _dataset(file, name)) is not None]
        if not found:
            raise SampleError("It holds no `features` or `feats`. If it is a patch file, give the features.")
        yield _checked(found[0]), file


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
    """Only one that the file itself holds: HDF5 can also point at other files."""
    found = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    return found if isinstance(found, h5py.Dataset) and not (found.external or found.is_virtual) else None


def _tensor(path: Path) -> NDArray[Any]:
    import torch

    try:
        tensor = torch.load(path, map_location="cpu", weights_only=True)
    except (UnpicklingError, EOFError, RuntimeError, ValueError, LookupError, OSError) as error:
        if not is_the_files_fault(error):
            raise
        raise SampleError(f"It is damaged, or holds more than a tensor. {COPY_AGAIN}") from error
    if not isinstance(tensor, torch.Tensor):
        raise SampleError("It does not hold one bare tensor, as CLAM's pt_files do. Give its .h5 file.")
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


def _checked(features: Any) -> Any:
    if len(features.shape or ()) != 2 or features.dtype.kind != "f":
        raise SampleError(f"Its features are {features.dtype} of shape {features.shape}. Give a row a tile.")
    if not all(features.shape):
        raise SampleError("It holds no tiles. Look at the slide, and at how its tissue was found.")
    if features.shape[0] > MAX_TILES_IN_A_BAG or features.shape[1] > MAX_WIDTH:
        limit = f"{MAX_TILES_IN_A_BAG:,} tiles of {MAX_WIDTH:,} values"
        raise SampleError(f"Its features, of shape {features.shape}, are over the limit of {limit}.")
    return features


def _positions(path: Path, file: h5py.File | None) -> tuple[NDArray[np.float64] | None, dict[str, Any]]:
    """The file's own or else a companion's, with the attributes of every file that agrees with them."""
    coords, about = _coords(file) if file is not None else (None, {})
    for companion in reversed(companions(path)):
        with _hdf5(companion) as other:
            theirs, more = _coords(other)
        if coords is None or (theirs is not None and np.array_equal(coords, theirs)):
            coords, about = theirs, more | about
    return coords, about


def _coords(file: h5py.File) -> tuple[NDArray[np.float64] | None, dict[str, Any]]:
    if (stored := _dataset(file, "coords")) is None:
        return None, {}
    is_table = (stored.shape or ())[1:] == (2,) and stored.dtype.kind in "iuf"
    if is_table and len(stored) <= MAX_TILES_IN_A_BAG:
        coords = stored[:].astype(np.float64)
        if (abs(coords) < MAX_COORDINATE).all():
            return coords, dict(stored.attrs)
    raise SampleError("Its `coords` are not an x and a y for each tile. Extract it again.")


def _number(about: Mapping[str, Any], key: str) -> float | None:
    """A positive attribute. CLAM gives a downsample for each axis."""
    values = np.ravel(about.get(key, 0))
    value = float(values[0]) if len(values) and values.dtype.kind in "iuf" else 0
    return value if isfinite(value) and value > 0 else None
