"""A sample's pixels and geometry, as the page needs them: a slide, a CT volume, or tiles alone."""

import gc
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np
import shapely
from contourpy import contour_generator
from PIL import Image

from bagflow.cohort.sample import Sample
from bagflow.errors import InputError, SampleError
from bagflow.features.cache import CacheEntry
from bagflow.features.tile_sets import load_tile_set
from bagflow.readers.base import ARTEFACT, MICRONS, TISSUE, Pixels, Positions, TileSet
from bagflow.readers.preprocessing import Preprocessing
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.regions import RegionReader
from bagflow.render.layers import Scores
from bagflow.study.outlines import lesion_outline
from bagflow.viewer.pyramid import TILE_PX, Pyramid

THUMBNAIL_PX = 256
CACHED_PIXELS = 1280**2
"""For each scale of an open slide. The browser keeps what it has seen, so only neighbours need share."""
_BAND_PX, _LARGE_PX = 64, 20_000
UNREADABLE = (SampleError, InputError, PermissionError)
"""The errors that mean that one scan cannot be shown."""


class Scan:
    """Tiles over their overview, which is all that feature files and folders of tiles have."""

    def __init__(self, sample: Sample, entry: CacheEntry, preprocessing: Preprocessing) -> None:
        self.sample, self.entry, self.preprocessing = sample, entry, preprocessing
        self.lock = RLock()
        """Held while something slow is opened, so that several requests open it once."""
        self._tile_set: TileSet | None = None

    @property
    def tile_set(self) -> TileSet:
        """The tile set, with its overview and mask."""
        return self._load(pictures=True)

    @property
    def layout(self) -> TileSet:
        """The tile set, perhaps without its pictures, which take most of the time and memory."""
        return self._load(pictures=False)

    @property
    def side(self) -> float:
        """An instance's side in the page's coordinates."""
        return self.layout.extent

    def places(self, coords: Positions) -> Scores:
        """Convert instances' coordinates to the page's: left, top and, in a volume, the slice."""
        return coords.astype(float)

    def describe(self) -> dict[str, Any]:
        tile_set = self.tile_set
        covered = np.multiply(tile_set.overview.shape[1::-1], tile_set.downsample).tolist()
        corners = tile_set.coords.min(0), tile_set.coords.max(0) + tile_set.extent
        lesion = lesion_outline(self.sample, tile_set)
        return {
            "size": tile_set.facts.get("size", covered),
            "overview": covered,
            "home": np.concatenate(corners).tolist(),
            "side": self.side,
            "mpp": 1 if tile_set.unit == MICRONS else tile_set.mpp,
            "unit": tile_set.unit,
            "concerns": list(tile_set.concerns),
            "outlines": {} if lesion is None else {"annotation": _flat(_rings(lesion))},
        }

    def problem(self) -> str | None:
        """Say why the scan's own pixels cannot be shown, if they cannot."""
        return None

    def overview(self) -> Pixels | None:
        return self.tile_set.overview

    def image(self, address: Sequence[int]) -> Pixels | None:
        """Read a tile of the pyramid, or a slice. Returns None if there is no such thing."""
        return None

    def thumbnail(self, at: Sequence[int]) -> Pixels | None:
        """Read the instance with these coordinates. Returns None if there is none, or it has no pixels."""
        coords = self.layout.coords
        if len(at) != coords.shape[1] or not (coords == at).all(1).any():
            return None
        return self._instance(at)

    def check_unchanged(self) -> None:
        """Refuse a file that is gone or is another, since the scores would lie over the wrong pixels."""
        path = self.entry.scan.path
        if not path.exists():
            raise SampleError(f"{path} is not there. If it has moved, give its folder with --scans.")
        n_bytes = sum(file.stat().st_size for file in self.preprocessing.modality.files(path))
        if self.entry.n_bytes not in (0, n_bytes):
            raise SampleError(f"{path} has changed since it was scored. Run the study again.")

    def _instance(self, at: Sequence[int]) -> Pixels | None:
        tiles = self.preprocessing.modality.tiles(self.entry.scan, self.layout, np.array([at]))
        return tiles[0] if tiles else None

    def _load(self, pictures: bool) -> TileSet:
        with self.lock:
            if self._tile_set is None or (pictures and not self._tile_set.mask.size):
                if not (path := self.entry.tile_set).is_file():
                    raise SampleError(f"{path} is missing. Copy the store along with the results.")
                self._tile_set = load_tile_set(path, pictures)
            return self._tile_set


class SlideScan(Scan):
    """A whole-slide image. Its file stays open for as long as this object lives."""

    @property
    def pyramid(self) -> Pyramid:
        return Pyramid(*self.layout.facts["size"])

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        for name, kind in (("tissue", TISSUE), ("pen", ARTEFACT)):
            described["outlines"][name] = _flat(_contours(self.tile_set, kind))
        return described | {"pyramid": None if self.problem() else {"tile": TILE_PX, "top": self.pyramid.top}}

    def problem(self) -> str | None:
        try:
            self._reader()
        except UNREADABLE as error:
            return str(error)
        return None

    def image(self, address: Sequence[int]) -> Pixels | None:
        if len(address) != 3 or not (region := self.pyramid.region(*address)):
            return None
        x, y, width, height, downsample = region
        if downsample < (scale := self.layout.downsample):
            return self._reader().read_region(*region)
        # The stored overview makes the first view quick, even of a slide that has no pyramid.
        overview = self.tile_set.overview
        box = np.array([x, y, x + width * downsample, y + height * downsample]) / scale
        limit = np.array(overview.shape[1::-1])
        box = np.minimum(box, [*(limit - 1), *limit])
        return np.asarray(Image.fromarray(overview).resize((width, height), Image.Resampling.BOX, tuple(box)))

    def _instance(self, at: Sequence[int]) -> Pixels:
        return self._reader().read_region(at[0], at[1], THUMBNAIL_PX, THUMBNAIL_PX, self.side / THUMBNAIL_PX)

    def _reader(self) -> RegionReader:
        with self.lock:
            return self._opened

    @cached_property
    def _opened(self) -> RegionReader:
        self.check_unchanged()
        if max(self.layout.facts["size"]) > _LARGE_PX:
            gc.collect()  # closed slides' tables of tiles are in reference cycles, and take tens of MB each
        closing = ExitStack()
        weakref.finalize(self, closing.close)
        slide = closing.enter_context(open_slide(self.entry.scan))
        if list(slide.size) != self.layout.facts["size"]:
            raise SampleError("The slide has another size than when it was scored. Run the study again.")
        return RegionReader(slide, CACHED_PIXELS)


def _contours(tile_set: TileSet, kind: int) -> list[Any]:
    """Trace a kind of area in bands of rows, since tracing needs some 30 bytes a pixel."""
    marked, lines = np.pad(tile_set.mask == kind, 1), []
    for top in range(0, len(marked) - 1, _BAND_PX):
        if (band := marked[top : top + _BAND_PX + 1]).any():
            for line in contour_generator(z=band).lines(0.5):
                lines.append(
                    shapely.linestrings(np.add(np.asarray(line), (-0.5, top - 0.5)) * tile_set.downsample)
                )
    return list(shapely.simplify(lines, tile_set.downsample / 2, preserve_topology=False))


def _rings(geometry: shapely.Geometry) -> list[Any]:
    return list(shapely.get_rings(shapely.get_parts(geometry)))


def _flat(rings: list[Any]) -> list[list[int]]:
    return [np.rint(shapely.get_coordinates(ring)).astype(int).ravel().tolist() for ring in rings]
