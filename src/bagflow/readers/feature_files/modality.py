"""Feature files of CLAM, TRIDENT and STAMP, as a kind of scan. h5py loads only when one is opened."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.base import (
    BACKGROUND,
    ORDER,
    TISSUE,
    BlockReader,
    ImageInfo,
    Pixels,
    Positions,
    TileSet,
)
from bagflow.readers.feature_files.files import companions
from bagflow.readers.feature_files.settings import Imported
from bagflow.readers.feature_files.tile_sizes import unscaled_side_px
from bagflow.readers.grids import commonest_step
from bagflow.utils.wording import quoted

GRID_PX = 2048
PAPER, TILE, TILE_EDGE = (255, 255, 255), (226, 222, 230), (196, 190, 204)


def mixed_feature_problems(makes: Mapping[str, str]) -> list[str]:
    """Return a problem unless all samples' features were made in one way, as `makes` describes them."""
    samples = defaultdict(list)
    for name, make in makes.items():
        samples[make].append(name)
    if len(samples) < 2:
        return []
    kinds = "".join(f"\n  {make}: {quoted(names)}" for make, names in samples.items())
    return [f"These features were made in different ways, which one model cannot mix. Keep one kind:{kinds}"]


@dataclass(frozen=True)
class FeatureFiles:
    settings: Imported

    title: ClassVar[str] = "feature files"
    default_clusters: ClassVar[int] = 4
    has_pixels: ClassVar[bool] = False
    has_outlines: ClassVar[bool] = True

    def revision(self, scan: ImageSource) -> int:
        return 0

    def files(self, path: Path) -> list[Path]:
        return [path, *companions(path)]

    def read_header(self, scan: ImageSource) -> ImageInfo:
        from bagflow.readers.feature_files.read import read_tiles

        tiles = read_tiles(scan, self.settings)
        side_px = unscaled_side_px(tiles.tool, tiles.unit, tiles.extent, lambda: tiles.coords, self.settings)
        made_from = described(tiles.preprocessing)
        return ImageInfo(scan.mpp, len(tiles.coords), "", made_from=made_from, tile_side_px=side_px)

    def find_tiles(self, scan: ImageSource) -> TileSet:
        from bagflow.readers.feature_files.read import read_tiles

        tiles = read_tiles(scan, self.settings)
        facts = {"tool": tiles.tool, "preprocessing": tiles.preprocessing, "extent": tiles.extent}
        return bare_tile_set(tiles.coords, tiles.extent, tiles.unit, scan.mpp, facts)

    def open(self, scan: ImageSource, tile_set: TileSet) -> AbstractContextManager[BlockReader]:
        raise SampleError("A feature file holds no pixels. Give the slide itself.")

    def tiles(self, scan: ImageSource, tile_set: TileSet, coords: Positions) -> list[Pixels]:
        return []


def described(preprocessing: Mapping[str, Mapping[str, object]]) -> str:
    return ", ".join(f"{key} {value}" for key, value in flattened(preprocessing).items())


def flattened(preprocessing: Mapping[str, Mapping[str, object]]) -> dict[str, object]:
    return {f"{part}.{key}": value for part, values in preprocessing.items() for key, value in values.items()}


def bare_tile_set(
    coords: Positions, extent: float | None, unit: str, mpp: float | None, facts: Mapping[str, object]
) -> TileSet:
    """Draw the tile grid in place of a picture. Tiles of unknown size are drawn as large as their spacing."""
    extent = extent or commonest_step(coords) or 256
    downsample = max(extent / 32, (coords.max() + extent) / (GRID_PX - 1))
    starts = (coords.clip(0) / downsample).astype(int)
    stops = np.maximum(((coords + extent) / downsample).astype(int), starts + 1)
    shades = np.zeros(stops.max(0)[::-1] + 1, np.uint8)
    for (left, top), (right, bottom) in zip(starts.tolist(), stops.tolist(), strict=True):
        shades[top:bottom, left:right] = 1
        shades[top + 1 : bottom, left + 1 : right] = 2
    overview = np.array([PAPER, TILE_EDGE, TILE], np.uint8).take(shades, axis=0)
    mask = np.where(shades, np.uint8(TISSUE), np.uint8(BACKGROUND))
    concerns: tuple[str, ...] = ()
    if unit == ORDER and len(coords) > 1:
        concerns = ("The file gives no positions, so its tiles are shown in their order.",)
    facts = {"bounds": [0, 0], **facts}
    return TileSet(coords, float(extent), unit, mpp, overview, mask, float(downsample), concerns, facts)
