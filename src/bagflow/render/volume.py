"""A CT volume's heatmap: the slices that score most, and the scores from head to feet."""

from collections.abc import Sequence
from math import ceil, sqrt
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.readers.ct.read import open_volume
from bagflow.readers.ct.settings import CT
from bagflow.readers.ct.source import side_in_voxels, windowed, windows_of
from bagflow.readers.ct.volume import Plane
from bagflow.render.canvas import HEADER_PX, MARGIN_PX, QUIET, Canvas
from bagflow.render.layers import REPRESENTATIVE_COLOUR, Layer
from bagflow.render.slide import selects
from bagflow.render.volume_overlay import paint, write_overlay

WIDTH_PX, MONTAGE_PX, BODY_PX = 1600, 960, 780
CORONAL_PX, PLOTS_PX, LABEL_PX = 300, 220, 28
MAX_SHOWN, MAX_PLOTS = 12, 4
STRETCH_MM = 10


class VolumeView:
    """A volume, read once for the heatmaps of every model."""

    def __init__(self, scan: ImageSource, settings: CT, layers: Sequence[Layer]) -> None:
        self.settings, self.layers = settings, layers
        self.axial = open_volume(scan, settings)
        self.read, self.sides = self.axial.load(), side_in_voxels(self.axial, settings)
        self._coronal: Plane | None = None

    def write_overlay(self, instances: pd.DataFrame, column: str, path: Path) -> None:
        """Write one column's scores as a NIfTI volume that lies over the scan."""
        positions = self.axial.from_source(instances[["x", "y", "z"]].to_numpy(np.int64))
        voxels = paint(self.axial, positions, self.sides, instances[column].to_numpy(float))
        write_overlay(voxels, self.axial.volume, path)

    def draw(self, instances: pd.DataFrame, title: str, caption: Sequence[str]) -> Image.Image:
        positions = self.axial.from_source(instances[["x", "y", "z"]].to_numpy(np.int64))
        scores = instances[[layer.column for layer in self.layers]].to_numpy(float)
        table = pd.DataFrame(positions, columns=["column", "row", "slice"]).assign(
            score=scores.max(1),
            strength=self.layers[0].strength(scores.max(1)),
            layer=scores.argmax(1),
            chosen=instances["representative"].to_numpy(bool) & selects(instances),
        )
        bottom = HEADER_PX + BODY_PX + 12
        page = Canvas.page(WIDTH_PX, bottom + 70, title, caption)
        page.text(MARGIN_PX, bottom, self._montage(page, table), room=MONTAGE_PX)
        self._along_the_body(page, table, scores)
        if table["chosen"].any():
            key = (MARGIN_PX, bottom + 34, MARGIN_PX + 22, bottom + 52)
            page.draw.rectangle(key, outline=REPRESENTATIVE_COLOUR, width=3)
            page.text(MARGIN_PX + 30, bottom + 33, "Representatives")
        left, layer = 2 * MARGIN_PX + MONTAGE_PX, self.layers[0]
        page.text(left, bottom - 4, layer.title if len(self.layers) == 1 else "Probability", room=560)
        page.colour_bar(left, bottom + 20, 480, layer)
        return page.image

    def _montage(self, page: Canvas, table: pd.DataFrame) -> str:
        """Draw the strongest slices that hold a representative, and return a sentence that says which."""
        chosen = table[table["chosen"]]
        ranked = (chosen if len(chosen) else table).sort_values("strength", ascending=False, kind="stable")
        best = ranked.drop_duplicates("slice")
        # Neighbouring thin slices look alike, so a long scan shows only the best of each stretch.
        stretch = max(min(int(STRETCH_MM / self.axial.spacing_mm[2]), len(best) // MAX_SHOWN), 1)
        shown = best[~(best["slice"] // stretch).duplicated()][:MAX_SHOWN].sort_values("slice")
        columns = ceil(sqrt(len(shown)))
        across, down = MONTAGE_PX // columns, BODY_PX // ceil(len(shown) / columns)
        extent_mm = self.axial.shape[:2] * self.axial.spacing_mm[:2]
        size = np.rint(extent_mm * ((across - 8, down - LABEL_PX) / extent_mm).min()).astype(int).clip(1)
        for place, top in enumerate(shown.itertuples()):
            x, y = MARGIN_PX + place % columns * across, HEADER_PX + place // columns * down
            name = self.layers[top.layer].high if len(self.layers) > 1 else "score"
            page.text(x, y + 6, f"{self._name(top.slice)}, {name} {top.score:.2f}", room=across - 8)
            panel = self._panel(self.read(top.slice), *size.tolist())
            self._mark(panel, table[table["slice"] == top.slice])
            page.image.paste(panel.image, (x, y + LABEL_PX))
        some = f"The {len(shown)} that stand out most of the {len(best)} slices"
        which = "with a representative" if len(chosen) else "used"
        order = "from head to feet" if self.axial.volume.calibrated else "in the order of their names"
        return f"{some if len(shown) < len(best) else 'Every slice'} {which}, {order}."

    def _mark(self, panel: Canvas, instances: pd.DataFrame) -> None:
        """Frame each instance and give it a swatch, since a tint over it would look like ground glass."""
        zoom = np.divide(panel.image.size, self.axial.shape[:2])
        for row in instances.sort_values("chosen").itertuples():
            if self.settings.instances == "slices":
                low, high, line = np.zeros(2), np.subtract(panel.image.size, 1), 4 * row.chosen
                swatch = (*(high - 34), *(high - 10))
            else:
                low = ((row.column, row.row) - self.sides / 2) * zoom
                high, line = low + self.sides * zoom, 1 + row.chosen
                swatch = (*(low + (high - low) / 12), *(low + (high - low) / 3.5))
            edge = REPRESENTATIVE_COLOUR if row.chosen else "grey"
            panel.draw.rectangle((*low, *high), outline=edge, width=line)
            panel.draw.rectangle(swatch, self.layers[0].colour(row.score), "black")

    def _along_the_body(self, page: Canvas, table: pd.DataFrame, scores: Plane) -> None:
        """Draw a coronal cut through the middle of the anatomy, and beside it every score at its height."""
        count, (x_mm, _, z_mm) = self.axial.shape[2], self.axial.spacing_mm
        proportion = count * z_mm / (self.axial.shape[0] * x_mm)
        width = max(round(min(CORONAL_PX, (BODY_PX - 90) / proportion)), 1)
        height, left = max(round(width * proportion), 1), 2 * MARGIN_PX + MONTAGE_PX
        top = HEADER_PX + (BODY_PX - height) // 2
        page.text(left, top - 22, "Coronal view")
        if self._coronal is None:
            row = round(table["row"].mean())
            self._coronal = np.array([self.read(index)[row].copy() for index in range(count)])
        page.image.paste(self._panel(self._coronal, width, height).image, (left, top))
        # The plots are level with the cut, unless a scan of a few slices would leave them no height.
        height = max(height, 120)
        levels = top + (np.arange(count) + 0.5) * height / count
        plotted = np.sort(np.argsort(-scores.max(0), kind="stable")[:MAX_PLOTS])
        each = PLOTS_PX // len(plotted)
        for place, number in enumerate(plotted):
            x, layer = left + width + 12 + place * each, self.layers[number]
            page.text(x, top - 22, layer.high if len(self.layers) > 1 else "Score", room=each - 6)
            page.draw.rectangle((x, top, x + each - 8, top + height), outline=QUIET)
            for score, level, chosen in zip(
                scores[:, number], levels[table["slice"]], table["chosen"], strict=True
            ):
                edge = REPRESENTATIVE_COLOUR if chosen else QUIET
                page.draw.circle(
                    (x + 7 + score * (each - 22), level), 5, layer.colour(score), edge, 1 + chosen
                )
            for end in (0, 1):
                page.text(x + 7 + end * (each - 22), top + height + 3, str(end), 14, align=0.5)
        for index in np.unique(np.linspace(0, count - 1, min(1 + height // 50, 6)).round().astype(int)):
            page.text(left + width + PLOTS_PX + 10, levels[index] - 8, self._name(index), 14)

    def _panel(self, values: Plane, width: int, height: int) -> Canvas:
        """Show a cut in the first window alone, since three as colours would hide the scores' own."""
        grey = windowed(values, windows_of(self.axial, self.settings)[:1])
        panel = Canvas(Image.fromarray(grey).resize((width, height), Image.Resampling.BILINEAR))
        if self.axial.volume.calibrated:  # nothing tells the sides or the scale of a plain picture
            panel.text(10, 7, "R", 17, "white", bold=True, backing="black")
            panel.text(width - 10, 7, "L", 17, "white", bold=True, align=1, backing="black")
            um_per_px = 1000 * self.axial.shape[0] * self.axial.spacing_mm[0] / width
            panel.scale_bar(4, height - 4, width, um_per_px, 12)
        return panel

    def _name(self, index: int) -> str:
        """Name a slice by its index in the source volume, as the table of instances and the overlay do."""
        axis = self.axial.slice_axis
        return f"{'xyz'[axis]} = {self.axial.to_source(np.array([[0, 0, index]]))[0, axis]}"
