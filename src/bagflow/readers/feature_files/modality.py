"""Feature files of CLAM, TRIDENT and STAMP, as a kind of scan. h5py loads only when one is opened."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from bagflow.cohort.formats import FEATURES, named
from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.base import BACKGROUND, TISSUE, BlockReader, ImageInfo, Positions, TileSet
from bagflow.readers.feature_files.settings import Imported
from bagflow.utils.wording import quoted

UNKNOWN = "unknown"
PIXELS, MICRONS, ORDER = "level-0 pixels", "µm", "places in the file's order"
"""The units of a slide's coordinates. The last is for a file that gives no positions."""
GRID_PX = 2048
PAPER, TILE, TILE_EDGE = (255, 255, 255), (226, 222, 230), (196, 190, 204)


def is_feature_file(path: Path) -> bool:
    return named(path, FEATURES) and not path.is_dir()


def companions(path: Path) -> list[Path]:
    """CLAM keeps a slide's positions and tile size apart from its features, in neighbouring folders."""
    folders = ["patches", "h5_files"] if path.suffix.lower() == ".pt" else ["patches"]
    beside = (path.parent.parent / folder / f"{path.stem}.h5" for folder in folders)
    return [file for file in beside if file.is_file() and file != path]


def mixtures(makes: Mapping[str, str]) -> list[str]:
    """`makes` says how each sample's features were made. A problem, unless they all agree."""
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
        return ImageInfo(scan.mpp, len(tiles.coords), described(tiles.preprocessing))

    def find_tiles(self, scan: ImageSource) -> TileSet:
        from bagflow.readers.feature_files.read import read_tiles

        tiles = read_tiles(scan, self.settings)
        facts = {"tool": tiles.tool, "preprocessing": tiles.preprocessing, "extent": tiles.extent}
        return bare_tile_set(tiles.coords, tiles.extent, tiles.unit, scan.mpp, facts)

    def open(self, scan: ImageSource, tile_set: TileSet) -> AbstractContextManager[BlockReader]:
        raise SampleError("A feature file holds no pixels. Give the slide itself.")


def described(preprocessing: Mapping[str, Mapping[str, object]]) -> str:
    return ", ".join(f"{key} {value}" for key, value in flattened(preprocessing).items())


def flattened(preprocessing: Mapping[str, Mapping[str, object]]) -> dict[str, object]:
    return {f"{part}.{key}": value for part, values in preprocessing.items() for key, value in values.items()}


def bare_tile_set(
    coords: Positions, extent: float | None, unit: str, mpp: float | None, facts: Mapping[str, object]
) -> TileSet:
    """The tile grid in place of a picture. Tiles of unknown size are drawn as large as their spacing."""
    extent = extent or spacing(coords) or 256
    downsample = max(extent / 32, (coords.max() + extent) / (GRID_PX - 1))
    starts = (coords.clip(0) / downsample).astype(int)
    stops = np.maximum(((coords + extent) / downsample).astype(int), starts + 1)
    overview = np.full((*stops.max(0)[::-1] + 1, 3), PAPER, np.uint8)
    for (left, top), (right, bottom) in zip(starts.tolist(), stops.tolist(), strict=True):
        overview[top:bottom, left:right] = TILE_EDGE
        overview[top + 1 : bottom, left + 1 : right] = TILE
    mask = np.where(overview[:, :, 0] == PAPER[0], BACKGROUND, TISSUE).astype(np.uint8)
    concerns = ("The file gives no positions, so its tiles are shown in their order.",) * (unit == ORDER)
    facts = {"bounds": [0, 0], **facts}
    return TileSet(coords, float(extent), unit, mpp, overview, mask, float(downsample), concerns, facts)


def spacing(coords: Positions) -> int | None:
    """The commonest step between neighbours in a row or a column."""
    steps = []
    for points in (coords, coords[:, ::-1]):
        along, across = np.diff(points[np.lexsort(points.T)], axis=0).T
        steps.append(along[(across == 0) & (along > 0)])
    sizes, counts = np.unique(np.concatenate(steps), return_counts=True)
    return int(sizes[counts.argmax()]) if len(sizes) else None
