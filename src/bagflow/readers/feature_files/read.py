"""What the feature files of CLAM, TRIDENT and STAMP say of their tiles and their encoder."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.base import MICRONS, ORDER, PIXELS, Positions
from bagflow.readers.feature_files.datasets import open_features, read_positions
from bagflow.readers.feature_files.settings import UNKNOWN, Imported
from bagflow.readers.grids import commonest_step, in_rows

ROWS_AT_ONCE = 4096
FLOAT16_EXPONENT = 0x7C00
"""Infinity and NaN have all of these bits. Testing them is several times quicker than `np.isfinite`."""
OLD_STAMP_PX, OLD_STAMP_UM = 224, 256
WHOLE_SLIDE = "whole slide"
TRIDENT_FOLDER = re.compile(r"(?:slide_)?features_(.+)")


@dataclass(frozen=True)
class Tiles:
    """All that a file says, but for the features themselves."""

    tool: str
    coords: Positions
    unit: str
    extent: float | None
    preprocessing: dict[str, dict[str, object]]


def read_tiles(scan: ImageSource, settings: Imported) -> Tiles:
    with open_features(scan.path) as features:
        rows, width, file = len(features), features.width, features.file
        coords, about = read_positions(scan.path, file)
        is_stamp = file is not None and features.stored.name != "/features"
        # TRIDENT keeps the positions of the tiles beside the one vector that sums them up.
        is_vector = features.stored.ndim == 1 or (rows == 1 and coords is not None and len(coords) > 1)
        if file is not None:
            about |= {**file.attrs, **features.stored.attrs}
    if is_vector:
        coords = None
    if coords is not None and len(coords) != rows:
        raise SampleError(f"It has {rows:,} tiles but {len(coords):,} positions. Extract it again.")

    unit, scale, tile, encoder = PIXELS, 1.0, UNKNOWN, _stated_encoder(about) or settings.encoder
    if is_stamp:
        tool, unit, extent = "STAMP", MICRONS, _number(about, "tile_size_um") or _number(about, "tile_size")
        if coords is not None and "unit" not in about and "tile_size_um" not in about:
            if (extent or commonest_step(coords.round().astype(np.int64))) != OLD_STAMP_PX:
                raise SampleError("It does not state the unit of its positions. Extract it again with STAMP.")
            scale, extent = OLD_STAMP_UM / OLD_STAMP_PX, OLD_STAMP_UM
        tile = f"{extent:g} µm" if extent else UNKNOWN
        if scan.mpp:
            unit, scale, extent = PIXELS, scale / scan.mpp, extent and round(extent / scan.mpp)
    elif magnification := _number(about, "target_magnification"):
        tool, extent = "TRIDENT", _number(about, "patch_size_level0") or settings.tile_px
        tile = f"{_number(about, 'patch_size') or 0:g} px at {magnification:g}x"
        # Its .pt files and slide vectors name their encoder only in their folder's name.
        if (file is None or is_vector) and (folder := TRIDENT_FOLDER.fullmatch(scan.path.parent.name)):
            encoder = encoder or folder[1]
    else:
        size, downsample = _number(about, "patch_size"), _number(about, "downsample")
        downsample = downsample or (None if _number(about, "patch_level") else 1)
        tool, extent = "CLAM", round(size * downsample) if size and downsample else settings.tile_px
    if is_vector:
        tile = WHOLE_SLIDE if tile == UNKNOWN else f"{WHOLE_SLIDE}, from {tile}"
    if coords is None:
        coords, unit, scale, extent = in_rows(rows).astype(np.float64), ORDER, 1, 1

    preprocessing: dict[str, Any] = {"imported": {"tile": tile}}
    preprocessing["encoder"] = {"name": encoder or UNKNOWN, "width": width}
    return Tiles(tool, np.rint(coords * scale).astype(np.int64), unit, extent, preprocessing)


def read_features(path: Path) -> Iterator[NDArray[np.float16]]:
    """Yield the features, ROWS_AT_ONCE at a time."""
    with open_features(path) as features:
        for start in range(0, len(features), ROWS_AT_ONCE):
            with np.errstate(over="ignore"):
                values = features[start : start + ROWS_AT_ONCE].astype(np.float16)
            if (values.view(np.uint16) & FLOAT16_EXPONENT).max() == FLOAT16_EXPONENT:
                raise SampleError("Some of its features are not finite in float16. Extract it again.")
            yield values


def _stated_encoder(about: Mapping[str, Any]) -> str | None:
    name = about.get("extractor", about.get("encoder", ""))
    name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
    return None if name in ("", UNKNOWN) else name


def _number(about: Mapping[str, Any], key: str) -> float | None:
    """Read a positive attribute. CLAM gives a downsample for each axis."""
    values = np.ravel(about.get(key, 0))
    value = float(values[0]) if len(values) and values.dtype.kind in "iuf" else 0
    return value if isfinite(value) and value > 0 else None
