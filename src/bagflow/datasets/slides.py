"""Synthetic H&E slides: glands and lymphoid aggregates in stroma, and a tumour focus in every second one."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import shapely
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from bagflow.readers.base import Pixels

MPP = 0.5
SIZE_PX = (3072, 2304)
GLASS = 244
# Optical density in red, green and blue at full strength, after Ruifrok and Johnston (2001).
HAEMATOXYLIN, EOSIN = np.array([[1.55, 1.95, 0.85], [0.13, 1.05, 0.45]], np.float32)

Points = NDArray[np.float64]


def write_slides(folder: Path, count: int, seed: int, threads: int = 1) -> Path:
    """Write the slides, each tumour's outline, a clinical table and the sheet, which is returned."""
    folder.mkdir(parents=True, exist_ok=True)

    areas = np.zeros(count)

    def write(number: int) -> str:
        name, section = (
            f"synthetic-{number:02}",
            Section(np.random.default_rng([seed, number]), bool(number % 2)),
        )
        write_svs(folder / f"{name}.svs", section.pixels())
        areas[number] = section.tumour.area
        if section.tumour.is_empty:
            return f"{name}.svs,normal,\n"
        properties = {"objectType": "annotation", "classification": {"name": "Tumor"}}
        feature = {"type": "Feature", "geometry": section.tumour.__geo_interface__, "properties": properties}
        (folder / f"{name}.geojson").write_text(json.dumps(feature))
        return f"{name}.svs,tumour,{name}.geojson\n"

    with ThreadPoolExecutor(min(threads, 8)) as pool:
        (folder / "samples.csv").write_text(
            "path,label,annotation\n" + "".join(pool.map(write, range(count)))
        )
    _write_follow_up(folder / "clinical.csv", areas, np.random.default_rng([seed, count, count]))
    return folder / "samples.csv"


def _write_follow_up(path: Path, tumour_areas: Points, rng: np.random.Generator) -> None:
    """Invent an age and a survival time for each slide's patient. The hazard rises with the tumour's area."""
    ages = rng.integers(40, 85, len(tumour_areas))
    hazards = np.exp(2.5 * tumour_areas / max(tumour_areas.max(), 1) + 0.02 * (ages - 60)) / 80
    deaths, last_seen = rng.exponential(1 / hazards), rng.uniform(36, 96, len(ages))
    rows = (
        f"synthetic-{number:02},{age},{min(death, seen) + 0.1:.1f},{'dead' if death < seen else 'alive'}\n"
        for number, (age, death, seen) in enumerate(zip(ages, deaths, last_seen, strict=True))
    )
    path.write_text("patient_id,age,months,status\n" + "".join(rows))


class Section:
    """How much haematoxylin and eosin each pixel took up, as two grey pictures."""

    def __init__(self, rng: np.random.Generator, with_tumour: bool) -> None:
        self.rng = rng
        centre = np.divide(SIZE_PX, 2)
        self.tissue = self.blob(centre, centre * rng.uniform(0.74, 0.82))
        focus = self.blob(centre + rng.uniform(-0.3, 0.3, 2) * centre, rng.uniform(330, 480, 2))
        self.tumour = focus & self.tissue if with_tumour else shapely.Polygon()
        self.haematoxylin = Image.new("L", SIZE_PX, 14)
        self.eosin = self._collagen()
        self._pens = ImageDraw.Draw(self.haematoxylin), ImageDraw.Draw(self.eosin)

        benign = self.tissue.buffer(-70) - self.tumour.buffer(70)
        for point in self._scatter(self.tissue, spacing=44):
            self._nucleus(point, 10, 2.8, rng.normal(0.4, 0.3), 150)
        lymphoid = (
            self.blob(rng.permutation(self._scatter(benign, 200))[0], rng.uniform(130, 240, 2)) & benign
        )
        for point in self._scatter(lymphoid, spacing=13):
            self._nucleus(point, 5.2, 5, 0, 215)
        for point in self._scatter(benign - lymphoid.buffer(70), spacing=215, jitter=0.14):
            if rng.random() < 0.7:
                self._gland(point, rng.uniform(52, 82))
        for point in self._scatter(self.tumour, spacing=30):
            self._fill(_ellipse(point, 25, 22, 0), rng.integers(36, 52), rng.integers(70, 95))
        for point in self._scatter(self.tumour, spacing=29):
            length = rng.uniform(9, 16)
            self._nucleus(point, length, length * rng.uniform(0.6, 0.9), rng.uniform(0, np.pi), 140)
            self._fill(_ellipse(point + rng.normal(0, 2, 2), 2.6, 2.6, 0), 235, 130)

    def pixels(self) -> Pixels:
        inside = Image.new("L", SIZE_PX)
        ImageDraw.Draw(inside).polygon(self.tissue.exterior.coords, fill=255)
        blurred = (stain.filter(ImageFilter.BoxBlur(1)) for stain in (self.haematoxylin, self.eosin))
        stains = np.dstack([np.asarray(stain) for stain in blurred])
        grain = 0.75 + np.asarray(self._noise(3, 3), np.float32) / 510
        batch = self.rng.uniform(0.88, 1.12, (2, 1)).astype(np.float32)  # no two slides stain alike
        density = (
            stains @ (batch * [HAEMATOXYLIN, EOSIN] / -255) * (grain * (np.asarray(inside) > 0))[:, :, None]
        )
        return np.asarray(GLASS * np.exp(density), np.uint8)

    def _collagen(self) -> Image.Image:
        fibres = (
            self._noise(46, 4, (3600, 3600))
            .rotate(-23, Image.Resampling.BILINEAR)
            .crop((264, 648, 3336, 2952))
        )
        return Image.blend(fibres, self._noise(140, 140), 0.3).point(lambda level: 0.72 * level + 22)

    def _noise(self, x_px: int, y_px: int, size: tuple[int, int] = SIZE_PX) -> Image.Image:
        coarse = self.rng.integers(0, 256, (size[1] // y_px, size[0] // x_px), np.uint8)
        return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)

    def _gland(self, centre: Points, radius: float) -> None:
        """A lumen ringed by columnar cells with basal nuclei."""
        length, turn = radius * self.rng.uniform(1, 1.3), self.rng.uniform(0, np.pi)
        self._fill(_ellipse(centre, length, radius, turn, 32), 30, 78)
        self._fill(_ellipse(centre, length - 40, radius - 40, turn, 32), 2, 5)
        cells = int((length + radius) / 4.4)
        for point in _ellipse(centre, length - 27, radius - 27, turn, cells // 2):
            self._fill(_ellipse(point, 8, 4.5, np.arctan2(*(point - centre)[::-1])), 12, 28)
        for point in _ellipse(centre, length - 9, radius - 9, turn, cells):
            self._nucleus(point + self.rng.normal(0, 1.3, 2), 8, 4, np.arctan2(*(point - centre)[::-1]), 170)

    def _nucleus(self, centre: Points, length: float, width: float, turn: float, strength: int) -> None:
        self._fill(_ellipse(centre, length, width, turn), strength + self.rng.integers(-30, 30), 70)

    def _fill(self, outline: Points, *strengths: "int | np.integer") -> None:
        for pen, strength in zip(self._pens, strengths, strict=True):
            pen.polygon(outline.ravel().tolist(), fill=int(strength))

    def blob(self, centre: Points, radii: Points) -> shapely.Polygon:
        angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
        waves = sum(np.sin(k * angles + self.rng.uniform(0, 7)) * 0.16 / k for k in range(2, 9))
        return shapely.Polygon(centre + radii * np.c_[np.cos(angles), np.sin(angles)] * np.c_[1 + waves])

    def _scatter(self, area: shapely.Geometry, spacing: int, jitter: float = 0.4) -> Points:
        grid = np.mgrid[: SIZE_PX[0] : spacing, : SIZE_PX[1] : spacing].reshape(2, -1).T
        points = grid + self.rng.uniform(-jitter, jitter, grid.shape) * spacing
        return np.asarray(points[shapely.contains_xy(area, *points.T)])


def _ellipse(centre: Points, length: float, width: float, turn: float, corners: int = 12) -> Points:
    angles = np.arange(corners) * (2 * np.pi / corners)
    points = (length * np.cos(angles) + 1j * width * np.sin(angles)) * np.exp(1j * turn)
    return np.asarray(centre + points.view(float).reshape(-1, 2))


def write_svs(path: Path, pixels: Pixels) -> None:
    description = f"Aperio Image Library\nSynthetic slide from bagflow's demo|AppMag = 20|MPP = {MPP}"
    with tifffile.TiffWriter(path) as tiff:
        for level in (pixels, np.asarray(Image.fromarray(pixels).reduce(4))):
            tiff.write(level, tile=(256, 256), compression="jpeg", description=description, metadata=None)
