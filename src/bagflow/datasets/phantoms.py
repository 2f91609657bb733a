"""Chest phantoms for the CT demo. All have vessels, nodules, bullae and scars; half also have opacities."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from bagflow.readers.ct.volume import nifti
from bagflow.utils.files import atomic_write

Field = NDArray[Any]
"""(slice, row, column), from feet to head."""

SIDE_PX, N_SLICES = 256, 18
AIR, FAT, MUSCLE, BONE = -1000, -100, 45, 600


def write_phantoms(folder: Path, count: int, seed: int) -> Path:
    """Write `count` NIfTI volumes, a mask of each one's opacities under `truth/`, and the sheet, returned."""
    (folder / "truth").mkdir(parents=True, exist_ok=True)
    rows = ["path,label"]
    for index in range(count):
        name, ill = f"phantom-{index:03}.nii.gz", bool(index % 2)
        chest = Chest(np.random.default_rng([seed, index]))
        hounsfield, truth = chest.scan(ill)
        for path, voxels in ((folder / name, hounsfield), (folder / "truth" / name, truth)):
            with atomic_write(path) as draft:
                nifti(voxels, chest.affine).to_filename(draft)
        rows.append(f"{name},{'positive' if ill else 'negative'}")
    with atomic_write(folder / "samples.csv") as draft:
        draft.write_text("\n".join(rows) + "\n")
    return folder / "samples.csv"


class Chest:
    """One person's build, in millimetres towards the left (x), the back (y) and the head (z)."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.pixel_mm, slice_mm = rng.uniform(1.35, 1.6), rng.uniform(13, 15)
        self.affine = np.diag([self.pixel_mm, self.pixel_mm, slice_mm, 1])
        across = (np.arange(SIDE_PX, dtype=np.float32) - SIDE_PX / 2) * self.pixel_mm
        along = (np.arange(N_SLICES, dtype=np.float32) - N_SLICES / 2) * slice_mm
        self.x, self.y = across - rng.uniform(-8, 8), across[:, None] - rng.uniform(-12, 12)
        self.z = along[:, None, None]
        self.width, self.depth = rng.uniform(115, 138), rng.uniform(78, 98)
        taper = np.sqrt(1 - 0.8 * np.clip(self.z / 125, 0, 1) ** 2.5)
        self.cage = np.hypot(self.x / self.width, self.y / self.depth) / taper + 0.012 * self._clouds(40)
        """1 at the pleura, and less within."""
        dome = rng.uniform(-85, -65) - 0.08 * self.x - ((np.abs(self.x) - 60) ** 2 + self.y**2) / 130
        heart = self._distance(
            (rng.uniform(12, 26), -25, -35), rng.uniform(0.9, 1.15) * np.array([58, 46, 62])
        )
        middle = np.abs(self.x) < 10 + 14 * np.exp(-((self.y / 45) ** 2)) + 2 * self._clouds(25)
        self.spine = np.hypot(self.x / 19, (self.y - 0.7 * self.depth) / 17)
        aorta = np.hypot(self.x - 22, self.y - 0.42 * self.depth) < 13
        self.lungs = (self.cage < 1) & (self.z > dome) & (heart > 1) & ~middle & (self.spine > 1.3) & ~aorta

    def scan(self, ill: bool) -> tuple[NDArray[np.int16], NDArray[np.uint8]]:
        """Hounsfield units, and where the opacities are."""
        rng = self.rng
        lung = rng.uniform(-890, -790) + rng.uniform(10, 45) * self.y / self.depth + 14 * self._clouds(9)
        lung = self._with_distractors(lung)
        density, truth = self._opacities()  # drawn for all, so that nothing else depends on the label
        lung = np.minimum(lung + ill * density, np.maximum(lung, MUSCLE))
        hounsfield = np.where(self.lungs, lung + np.maximum(MUSCLE - lung, 0) * self._vessels(), self._body())
        hounsfield = ndimage.gaussian_filter(hounsfield, rng.uniform(0.45, 0.75), axes=(1, 2))
        hounsfield += rng.uniform(8, 25) * rng.standard_normal(hounsfield.shape, np.float32)
        return hounsfield.round().astype(np.int16), (truth & ill).astype(np.uint8)

    def _body(self) -> Field:
        fat_mm = self.rng.uniform(5, 20)
        muscle, skin = (
            np.hypot(self.x / (self.width + 20 + mm), self.y / (self.depth + 18 + mm)) < 1
            for mm in (0, fat_mm)
        )
        ribs = (np.abs(self.cage - 1.06) < 0.035) & (np.sin((self.z - 0.7 * self.y) / 4.5) > 0.3) & muscle
        trachea = np.hypot(np.abs(self.x) - np.clip(30 - self.z, 0, 20), self.y - 5) < 7.5
        couch = np.abs(self.y + self.x**2 / 900 - self.depth - 26 - fat_mm) < 1.5
        parts = [trachea & (self.z > 5), ribs, self.spine < 0.85, self.spine < 1, muscle, skin, couch]
        return np.select(parts, [AIR, BONE, BONE / 3, BONE, MUSCLE, FAT, MUSCLE], AIR)

    def _vessels(self) -> Field:
        """How much of each voxel is vessel: trees fanning out from the hila, and dots where they cross."""
        rng, fine = self.rng, 3 / self.pixel_mm
        origin, calibre = np.array([self.x[0], self.y[0, 0]]), rng.uniform(0.8, 1.25)
        planes = []
        for z in self.z.ravel():
            picture = Image.new("L", (3 * SIDE_PX, 3 * SIDE_PX))
            pen = ImageDraw.Draw(picture)
            branches = [
                (np.array([side * 28.0, 8]), (side < 0) * np.pi + rng.uniform(-1.4, 1.4), 5.5 - abs(z) / 35)
                for side in (-1, 1) * 4
            ]
            while branches:
                start, angle, width_mm = branches.pop()
                end = start + rng.uniform(9, 22) * np.array([np.cos(angle), np.sin(angle)])
                if rng.random() < 0.7:
                    ends = ((np.array([start, end]) - origin) * fine).ravel().tolist()
                    pen.line(ends, int(rng.uniform(110, 255)), max(round(calibre * width_mm * fine), 1))
                if width_mm > 1:
                    branches += [
                        (end, angle + turn * rng.uniform(0.1, 0.7), 0.62 * width_mm) for turn in (-1, 1)
                    ]
            for centre in rng.uniform(0, 3 * SIDE_PX, (600, 2)):
                pen.circle(centre.tolist(), calibre * fine * rng.uniform(0.5, 1.8), int(rng.uniform(70, 230)))
            planes.append(np.asarray(picture.reduce(3)))
        return np.array(planes, np.float32) / 255

    def _with_distractors(self, lung: Field) -> Field:
        """Solid and calcified nodules, bullae, and bands of scar."""
        rng = self.rng
        for value, least_mm, most_mm in ((MUSCLE, 3, 7), (BONE, 2, 4), (AIR, 6, 16)):
            for _ in range(rng.integers(1, 5)):
                lung[self._distance(self._within(self.lungs), [rng.uniform(least_mm, most_mm)] * 3) < 1] = (
                    value
                )
        for _ in range(rng.integers(1, 4)):
            radii_mm = (*rng.permutation([rng.uniform(12, 28), rng.uniform(1, 2.5)]), 8)
            lung[self._distance(self._within(self.lungs), radii_mm) < 1] = rng.uniform(-400, 0)
        return lung

    def _opacities(self) -> tuple[Field, Field]:
        """Patchy ground glass in the outer lung, 3 to 7 cm across, of which one in four is consolidated."""
        rng = self.rng
        density, truth = np.zeros(self.lungs.shape), np.zeros_like(self.lungs)
        ragged, patchy = 0.18 * self._clouds(10), 1 + 0.22 * self._clouds(4)
        for _ in range(rng.integers(2, 6)):
            centre = self._within(self.lungs & (self.cage > 0.55) & (self.cage < 0.9))
            distance = self._distance(centre, rng.uniform(15, 35, 3)) + ragged
            added_hu = rng.uniform(650, 850) if rng.random() < 0.25 else rng.uniform(200, 450)
            density = np.maximum(density, added_hu * patchy * np.clip((1.15 - distance) / 0.3, 0, 1))
            truth |= self.lungs & (distance < 1)
        return density, truth

    def _within(self, region: Field) -> tuple[float, float, float]:
        index, row, column = np.unravel_index(self.rng.choice(np.flatnonzero(region)), region.shape)
        return float(self.x[column]), float(self.y[row, 0]), float(self.z[index, 0, 0])

    def _distance(self, centre: tuple[float, float, float], radii_mm: Any) -> Field:
        """From the centre of an ellipsoid, 1 being its surface."""
        axes = zip((self.x, self.y, self.z), centre, radii_mm, strict=True)
        x, y, z = (((axis - middle) / radius).astype(np.float32) ** 2 for axis, middle, radius in axes)
        return np.asarray(np.sqrt(x + y + z))

    def _clouds(self, scale_mm: float) -> Field:
        """Smooth noise of about unit spread."""
        n_cells = round(SIDE_PX * self.pixel_mm / scale_mm)
        cells = self.rng.standard_normal((N_SLICES, n_cells, n_cells), np.float32)
        return np.array([Image.fromarray(plane).resize((SIDE_PX, SIDE_PX)) for plane in cells])
