"""A sample's pixels and geometry, as the page needs them: a slide, a CT volume, or tiles alone."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np
import shapely
from contourpy import contour_generator
from PIL import Image

from bagflow.cohort.sample import Sample
from bagflow.errors import SampleError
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
CACHED_PIXELS = 1536**2
"""For each scale of an open slide. The browser keeps what it has seen, so only neighbours need share."""


class Scan:
    """Tiles over their overview, which is all that feature files and folders of tiles have."""

    def __init__(self, sample: Sample, entry: CacheEntry, preprocessing: Preprocessing) -> None:
        self.sample, self.entry, self.preprocessing = sample, entry, preprocessing
        self.lock = RLock()
        """Held while something slow is opened, so that several requests open it once."""

    @property
    def tile_set(self) -> TileSet:
        with self.lock:
            return self._tile_set

    @property
    def side(self) -> float:
        """An instance's side in the page's coordinates."""
        return self.tile_set.extent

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
        coords = self.tile_set.coords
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
        tiles = self.preprocessing.modality.tiles(self.entry.scan, self.tile_set, np.array([at]))
        return tiles[0] if tiles else None

    @cached_property
    def _tile_set(self) -> TileSet:
        if not self.entry.tile_set.is_file():
            raise SampleError(f"{self.entry.tile_set} is missing. Copy the store along with the results.")
        return load_tile_set(self.entry.tile_set)


class SlideScan(Scan):
    """A whole-slide image. Its file stays open for as long as this object lives."""

    @property
    def pyramid(self) -> Pyramid:
        return Pyramid(*self.tile_set.facts["size"])

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        for name, kind in (("tissue", TISSUE), ("pen", ARTEFACT)):
            described["outlines"][name] = _flat(_contours(self.tile_set, kind))
        return described | {"pyramid": None if self.problem() else {"tile": TILE_PX, "top": self.pyramid.top}}

    def problem(self) -> str | None:
        return problem_of(self._reader)

    def image(self, address: Sequence[int]) -> Pixels | None:
        if len(address) != 3 or not (region := self.pyramid.region(*address)):
            return None
        x, y, width, height, downsample = region
        overview, scale = self.tile_set.overview, self.tile_set.downsample
        if downsample < scale:
            return self._reader().read_region(*region)
        # The stored overview makes the first view quick, even of a slide that has no pyramid.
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
        closing = ExitStack()
        weakref.finalize(self, closing.close)
        slide = closing.enter_context(open_slide(self.entry.scan))
        if list(slide.size) != self.tile_set.facts["size"]:
            raise SampleError("The slide has another size than when it was scored. Run the study again.")
        return RegionReader(slide, CACHED_PIXELS)


def problem_of(action: Callable[[], object]) -> str | None:
    try:
        action()
    except (SampleError, PermissionError) as error:
        return str(error)
    return None


def _contours(tile_set: TileSet, kind: int) -> list[Any]:
    if not (marked := tile_set.mask == kind).any():
        return []
    lines = contour_generator(z=np.pad(marked, 1), chunk_size=0).lines(0.5)
    rings = [shapely.linestrings((np.asarray(line) - 0.5) * tile_set.downsample) for line in lines]
    return list(shapely.simplify(rings, tile_set.downsample / 2, preserve_topology=False))


def _rings(geometry: shapely.Geometry) -> list[Any]:
    return list(shapely.get_rings(shapely.get_parts(geometry)))


def _flat(rings: list[Any]) -> list[list[int]]:
    return [np.rint(shapely.get_coordinates(ring)).astype(int).ravel().tolist() for ring in rings]
