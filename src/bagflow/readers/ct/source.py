"""Cut a volume's instances at their physical size, and window them."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from bagflow.readers.base import Block, Pixels, Positions, TileSet
from bagflow.readers.ct.mask import unpack
from bagflow.readers.ct.settings import CT, Window
from bagflow.readers.ct.volume import AIR_HU, Axial, Plane

INSTANCES_PER_BLOCK = 16
GREY_LEVELS = Window(level=127.5, width=255)


class VolumeSource:
    """An open volume. A block is a column of instances that already have their final spacing."""

    def __init__(self, axial: Axial, tile_set: TileSet, settings: CT) -> None:
        self.decoder = axial.volume.decoder
        self._axial, self._coords, self._settings = axial, tile_set.coords, settings
        self._slice = axial.load()
        self._shown = unpack(tile_set.facts["shown"])

    def reads(self) -> Iterator[Callable[[], Block]]:
        """End each block with a slice, so that no slice is decoded twice."""
        slices = self._axial.from_source(self._coords)[:, 2]
        start = 0
        for end in [*np.flatnonzero(np.diff(slices)) + 1, len(slices)]:
            if end - start >= INSTANCES_PER_BLOCK or end == len(slices):
                yield partial(self._block, self._coords[start:end])
                start = end

    def _block(self, coords: Positions) -> Block:
        side = self._settings.side_px
        positions = self._axial.from_source(coords)
        sides = side_in_voxels(self._axial, self._settings)
        instances: list[Plane] = []
        for index, on_slice in groupby(positions, lambda position: position[2]):
            plane = self._masked(index)
            instances += [cut(plane, position[:2], sides, side) for position in on_slice]
        pixels = windowed(np.concatenate(instances), windows_of(self._axial, self._settings))
        corners = np.column_stack([np.zeros(len(coords), np.int64), np.arange(len(coords)) * side])
        return Block(pixels, corners, side, coords)

    def _masked(self, index: int) -> Plane:
        """Put air outside the mask, since the couch and the noise there tell only of the scanner."""
        plane = self._slice(index)
        hidden = Image.fromarray(~self._shown[index]).resize(plane.shape[::-1], Image.Resampling.NEAREST)
        plane[np.asarray(hidden)] = AIR_HU
        return plane


def side_in_voxels(axial: Axial, settings: CT) -> Plane:
    """Return an instance's width and height. Pictures have no scale, so a slice is the whole picture."""
    if not axial.volume.calibrated and settings.instances == "slices":
        return np.full(2, axial.shape[:2].max(), np.float32)
    return np.asarray(settings.side_mm / axial.spacing_mm[:2], np.float32)


def cut(plane: Plane, centre: ArrayLike, sides: Plane, side_px: int) -> Plane:
    """Resample the rectangle about voxel `centre` (column, row) to a square. Beyond the scan lies air."""
    low = np.add(centre, 0.5) - sides / 2
    scale = sides / side_px
    # Only the pixels that lie on the scan are resampled, so a wide field over a small scan costs nothing.
    first = np.clip(np.ceil(-low / scale), 0, side_px).astype(int)
    last = np.clip(np.floor((plane.shape[::-1] - low) / scale), 0, side_px).astype(int)
    square = np.full((side_px, side_px), AIR_HU, np.float32)
    if (last > first).all():
        box = np.clip([low + first * scale, low + last * scale], 0, plane.shape[::-1]).ravel()
        part = Image.fromarray(plane).resize((last - first).tolist(), Image.Resampling.BILINEAR, tuple(box))
        square[first[1] : last[1], first[0] : last[0]] = np.asarray(part)
    return square


def windows_of(axial: Axial, settings: CT) -> list[Window]:
    """Return the windows to apply. Pictures were windowed by whoever saved them."""
    return settings.windows if axial.volume.calibrated else [GREY_LEVELS]


def windowed(values: Plane, windows: list[Window]) -> Pixels:
    """Convert to RGB: grey for one window, or a channel for each of three."""
    greys = [np.clip((values - w.level) * (255 / w.width) + 128, 0, 255).astype(np.uint8) for w in windows]
    return np.stack(greys * (3 // len(greys)), axis=-1)
