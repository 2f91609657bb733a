"""Writing a store as CLAM, TRIDENT or STAMP would have. Each writer returns the features' file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bagflow.errors import InputError
from bagflow.features.export_names import Tool, exported_name
from bagflow.features.store import Store
from bagflow.readers.base import MICRONS, PIXELS
from bagflow.readers.feature_files.settings import UNKNOWN
from bagflow.utils.files import atomic_write, safe_name

MICRONS_AT_1X = 10
"""TRIDENT's rule: 0.5 µm a pixel is 20x."""


def write_clam(store: Store, name: str, folder: Path) -> Path:
    import torch

    features, coords, extent = store.features().astype(np.float32), store.coords(), _extent_px(store, name)
    size = _size_px(store)
    about = {"name": name, "patch_size": extent, "patch_level": 0, "downsample": (1.0, 1.0)}
    about |= {"level_dim": size, "downsampled_level_dim": size}
    _write(folder / "patches" / f"{name}.h5", {"coords": (coords, about)})
    with atomic_write(folder / "pt_files" / f"{name}.pt") as draft:
        torch.save(torch.from_numpy(features), draft)
    datasets = {"features": (features, {"encoder": _encoder(store)}), "coords": (coords.astype(np.int32), {})}
    return _write(folder / "h5_files" / f"{name}.h5", datasets)


def write_trident(store: Store, name: str, folder: Path) -> Path:
    extent, tiling = _extent_px(store, name), store.attributes["preprocessing"].get("tiling")
    tiling = tiling or {"mpp": _mpp(store, name), "size": extent, "overlap": 0}
    magnification, size = _tidy(MICRONS_AT_1X / tiling["mpp"]), tiling["size"]
    overlap, (width, height) = round(tiling["overlap"] * size), _size_px(store)
    about = {
        "name": name,
        "patch_size": size,
        "patch_size_level0": extent,
        "target_magnification": magnification,
        # TRIDENT takes a tile's side from the ratio of the two, so this one is not rounded to an objective's.
        "level0_magnification": _tidy(magnification * extent / size),
        "overlap": overlap,
        "level0_width": width,
        "level0_height": height,
    }
    folder, encoder = folder / f"{magnification:g}x_{size}px_{overlap}px_overlap", _encoder(store, "trident")
    coords = {"coords": (store.coords(), about)}
    _write(folder / "patches" / f"{name}_patches.h5", coords)
    features = {"features": (store.features().astype(np.float32), {"name": name, "encoder": encoder})}
    return _write(folder / f"features_{safe_name(encoder)}" / f"{name}.h5", features | coords)


def write_stamp(store: Store, name: str, folder: Path) -> Path:
    made, encoder = store.attributes, _encoder(store, "stamp")
    um_per_unit = 1 if made["unit"] == MICRONS else _mpp(store, name)
    # The size asked for, which whole pixels meet only nearly, is what makes slides alike.
    tiling = made["preprocessing"].get("tiling")
    side_um = tiling["mpp"] * tiling["size"] if tiling else _extent(store, name) * um_per_unit
    about = {"extractor": encoder, "unit": "um", "tile_size_um": float(side_um), "feat_type": "tile"}
    about["tile_size_px"] = made["preprocessing"]["encoder"].get("input_px", 224)
    coords = (store.coords() * um_per_unit).astype(np.float32)
    path = folder / safe_name(encoder) / f"{name}.h5"
    return _write(path, {"feats": (store.features(), {}), "coords": (coords, {})}, about)


WRITERS: dict[str, Callable[[Store, str, Path], Path]] = {
    "clam": write_clam,
    "trident": write_trident,
    "stamp": write_stamp,
}


def _write(path: Path, datasets: Mapping[str, Any], about: Mapping[str, Any] | None = None) -> Path:
    with atomic_write(path) as draft, h5py.File(draft, "w") as file:
        file.attrs.update(about or {})
        for name, (values, attributes) in datasets.items():
            file.create_dataset(name, data=values).attrs.update(attributes)
    return path


def _encoder(store: Store, tool: Tool | None = None) -> str:
    name = str(store.attributes["preprocessing"]["encoder"].get("name", UNKNOWN))
    return exported_name(tool, name, store.features(slice(1)).shape[1]) if tool else name


def _extent(store: Store, name: str) -> float:
    if store.attributes["unit"] not in (PIXELS, MICRONS):
        raise InputError(f"`{name}` has no positions in a slide's pixels, which these layouts need.")
    if not store.attributes["extent"]:
        raise InputError(
            f"`{name}` has tiles of unknown size. Set `imported.tile_px` and run the study again."
        )
    return float(store.attributes["extent"])


def _extent_px(store: Store, name: str) -> int:
    extent = _extent(store, name)
    if store.attributes["unit"] == MICRONS:
        _mpp(store, name)
    return round(extent)


def _mpp(store: Store, name: str) -> float:
    _extent(store, name)
    if not store.attributes["mpp"]:
        raise InputError(
            f"`{name}` has no known pixel size. Give the sheet an `mpp` and run the study again."
        )
    return float(store.attributes["mpp"])


def _size_px(store: Store) -> list[int]:
    """Return the slide's size or, where that is not known, the size that holds its tiles."""
    holding = store.coords().max(0) + round(store.attributes["extent"])
    return list(store.attributes["scan"].get("size", holding.tolist()))


def _tidy(number: float) -> float:
    return round(number) if abs(number - round(number)) < 1e-9 else number
