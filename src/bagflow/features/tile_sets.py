"""Save and load a scan's tile set, which tiling writes and the later stages read."""

import json
import zlib
from contextlib import suppress
from dataclasses import fields
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from bagflow.errors import InputError
from bagflow.readers.base import TileSet
from bagflow.utils.files import atomic_write

ARRAYS = ("coords", "overview", "mask")
VERSION, VERSION_FILE = 2, "version.npy"
"""Tile sets of bagflow 0.1 hold no version."""


def save_tile_set(tile_set: TileSet, path: Path) -> None:
    plain = {
        field.name: getattr(tile_set, field.name) for field in fields(tile_set) if field.name not in ARRAYS
    }
    jpeg = BytesIO()
    Image.fromarray(tile_set.overview).save(jpeg, "jpeg", quality=90)
    overview = np.frombuffer(jpeg.getvalue(), np.uint8)
    with atomic_write(path) as draft:
        np.savez_compressed(
            draft,
            coords=tile_set.coords,
            mask=tile_set.mask,
            overview=overview,
            plain=json.dumps(plain),
            version=VERSION,
        )


def load_tile_set(path: Path, pictures: bool = True) -> TileSet:
    """Read a tile set. Without `pictures`, which take most of the time, its overview and mask are empty."""
    try:
        with np.load(path) as stored:
            plain = json.loads(stored["plain"].item())
            plain["concerns"] = tuple(plain["concerns"])
            overview, mask = np.empty((0, 0, 3), np.uint8), np.empty((0, 0), np.uint8)
            if pictures:
                overview, mask = np.array(Image.open(BytesIO(stored["overview"].tobytes()))), stored["mask"]
            return TileSet(coords=stored["coords"], mask=mask, overview=overview, **plain)
    except (FileNotFoundError, EOFError, ValueError, KeyError, BadZipFile, zlib.error) as error:
        with suppress(OSError):
            path.unlink()
        raise InputError(
            f"The tissue mask {path} is missing or damaged. Run again to recompute it."
        ) from error
