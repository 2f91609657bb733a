"""A CT volume as upright slices with square pixels."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from bagflow.readers.base import Pixels, Positions
from bagflow.readers.ct.read import open_volume
from bagflow.readers.ct.settings import WINDOWS, Window
from bagflow.readers.ct.source import cut, side_in_voxels, windowed, windows_of
from bagflow.readers.ct.volume import Axial, Plane
from bagflow.render.layers import Scores
from bagflow.viewer.scans import THUMBNAIL_PX, Scan


class VolumeScan(Scan):
    """The page's coordinates count in columns of voxels, along the rows too."""

    @cached_property
    def axial(self) -> Axial:
        self.check_unchanged()
        return open_volume(self.entry.scan, self.preprocessing.ct)

    @cached_property
    def windows(self) -> dict[str, Window]:
        """The windows to choose from, by name. The model's first one leads."""
        own = windows_of(self.axial, self.preprocessing.ct)[0]
        if own not in WINDOWS.values():  # the values may not be Hounsfield units
            return {"as the model saw it": own}
        return dict(sorted(WINDOWS.items(), key=lambda named: named[1] != own))

    @property
    def side(self) -> float:
        return float(side_in_voxels(self.axial, self.preprocessing.ct)[0])

    def places(self, coords: Positions) -> Scores:
        positions = self.axial.from_source(coords)
        return np.column_stack([(positions[:, :2] + 0.5) * self._scale - self.side / 2, positions[:, 2]])

    def describe(self) -> dict[str, Any]:
        axial, size = self.axial, (self.axial.shape[:2] * self._scale).tolist()
        positions = np.outer(np.arange(axial.shape[2]), [0, 0, 1])
        indices = axial.to_source(positions)[:, axial.slice_axis]
        return {
            "size": size,
            "home": [0, 0, *size],
            "side": self.side,
            "mpp": 1000 * float(axial.spacing_mm[0]) if axial.volume.calibrated else None,
            "slices": [f"{'xyz'[axial.slice_axis]} = {index}" for index in indices],
            "windows": list(self.windows),
            "concerns": list(axial.volume.concerns),
            "outlines": {},
        }

    def overview(self) -> None:
        return None

    def image(self, address: Sequence[int]) -> Pixels | None:
        """Read the slice whose address is the number of a window and its own."""
        windows = list(self.windows.values())
        if len(address) != 2 or not (
            0 <= address[0] < len(windows) and 0 <= address[1] < self.axial.shape[2]
        ):
            return None
        grey = windowed(self._slice(address[1]), [windows[address[0]]])[..., 0]
        size = np.rint(self.axial.shape[:2] * self._scale / self._scale.min()).astype(int)
        return np.asarray(Image.fromarray(grey).resize(size.tolist(), Image.Resampling.BILINEAR))

    def _instance(self, at: Sequence[int]) -> Pixels:
        (position,) = self.axial.from_source(np.array([at]))
        sides = side_in_voxels(self.axial, self.preprocessing.ct)
        square = cut(self._slice(position[2]), position[:2], sides, THUMBNAIL_PX)
        return windowed(square, list(self.windows.values())[:1])

    def _slice(self, index: int) -> Plane:
        with self.lock:
            read = self._read
        return read(index)

    @cached_property
    def _read(self) -> Callable[[int], Plane]:
        return self.axial.load()

    @property
    def _scale(self) -> Scores:
        return np.asarray(self.axial.spacing_mm[:2] / self.axial.spacing_mm[0])
