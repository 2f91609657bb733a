"""A CT volume's heatmap: the slices that speak for it, and the score from head to feet."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from bagflow.cohort.sample import ImageSource
from bagflow.readers.base import Pixels, TileSet
from bagflow.readers.ct.read import open_volume
from bagflow.readers.ct.settings import CT
from bagflow.readers.ct.source import side_in_voxels, windowed, windows_of
from bagflow.readers.ct.volume import Axial, Plane
from bagflow.render.volume_overlay import paint, write_overlay
from bagflow.utils.files import atomic_write

LIGHT_BLUE = "#7fd4ff"
SCORES = ScalarMappable(Normalize(0, 1), "inferno")
MAX_SHOWN = 12
STRETCH_MM = 10
SCALE_BAR_SHARE = 0.3
SCORE = "Instance score"


def draw_volume(
    scan: ImageSource,
    tile_set: TileSet,
    ct_settings: CT,
    instances: pd.DataFrame,
    title: str,
    caption: str,
    picture: Path,
) -> None:
    """Write the figure to `picture`, and beside it a NIfTI overlay of the scores.

    `instances` has x, y, z, representative, attention and probability.
    """
    axial = open_volume(scan, ct_settings)
    positions = axial.from_source(instances[["x", "y", "z"]].to_numpy(np.int64))
    table = pd.DataFrame(positions, columns=["column", "row", "slice"]).assign(
        score=instances["probability"].to_numpy(float),
        chosen=instances["representative"].to_numpy(bool),
    )
    sides = side_in_voxels(axial, ct_settings)
    overlay = paint(axial, positions, sides, table["score"].to_numpy())
    write_overlay(overlay, axial.volume, picture.with_suffix(".nii.gz"))

    figure = Figure(figsize=(16, 9.6), dpi=100)
    figure.text(0.015, 0.965, title, size=17, weight="bold", parse_math=False)
    figure.text(0.015, 0.953, textwrap.fill(caption, 190), size=11, va="top", parse_math=False)
    view = _View(axial, axial.load(), ct_settings, table, sides)
    summary = view.montage(figure)
    view.along_the_body(figure)
    _legend(figure, summary, bool(table["chosen"].any()))
    with atomic_write(picture) as draft:
        figure.savefig(draft, pil_kwargs={"quality": 90, "subsampling": 0})


@dataclass(frozen=True)
class _View:
    axial: Axial
    read: Callable[[int], Plane]
    settings: CT
    table: pd.DataFrame
    sides: Plane

    def montage(self, figure: Figure) -> str:
        """The best-scoring slices with a representative, from head to feet. Returns what is shown."""
        chosen = self.table[self.table["chosen"]]
        best = (chosen if len(chosen) else self.table).groupby("slice")["score"].max()
        # Neighbouring thin slices look alike, so a long scan shows only the best of each stretch.
        stretch = max(min(int(STRETCH_MM / self.axial.spacing_mm[2]), len(best) // MAX_SHOWN), 1)
        shown = best[best.groupby(best.index // stretch).idxmax()].nlargest(MAX_SHOWN).sort_index()
        n_columns = int(np.ceil(np.sqrt(len(shown))))
        n_rows = -(-len(shown) // n_columns)
        grid = figure.add_gridspec(
            n_rows, n_columns, left=0.015, right=0.635, top=0.885, bottom=0.09, wspace=0.03, hspace=0.12
        )
        for place, (index, score) in enumerate(shown.items()):
            axes = figure.add_subplot(grid[place])
            self._slice(axes, index)
            axes.set_title(f"{self._name(index)}   score {score:.2f}", size=10, pad=4)
        which = "with a representative" if len(chosen) else "used"
        how_many = f"{len(shown)} high-scoring of the {len(best)} slices"
        order = "from head to feet" if self.axial.volume.calibrated else "in the order of their names"
        return f"Shown: {how_many if len(shown) < len(best) else 'every slice'} {which}, {order}."

    def along_the_body(self, figure: Figure) -> None:
        """A coronal cut through the middle of the anatomy, and beside it every score at its own height."""
        row = round(self.table["row"].mean())
        n_slices = self.axial.shape[2]
        coronal = figure.add_axes((0.648, 0.09, 0.218, 0.795))
        rows = np.array([self.read(index)[row].copy() for index in range(n_slices)])
        self._show(coronal, rows, self.axial.spacing_mm[2] / self.axial.spacing_mm[0])
        coronal.set_title("Coronal view", size=11)
        for index in self.table["slice"][self.table["chosen"]].unique():
            coronal.axhspan(index - 0.5, index + 0.5, 0.975, 1, color=LIGHT_BLUE, lw=0)
        # The plot must be level with the cut, and a scan of a few slices must still leave it some height.
        height = self.axial.spacing_mm[2] * n_slices / (self.axial.spacing_mm[0] * self.axial.shape[0])
        n_spare = n_slices * max(0.8 / height - 1, 0) / 2
        coronal.set_ylim(n_slices - 0.5 + n_spare, -0.5 - n_spare)
        plot = coronal.inset_axes((1.03, 0, 0.36, 1))
        best = self.table.groupby("slice")["score"].max()
        plot.plot(best, best.index, color="0.6", lw=1, zorder=1)
        for chosen, colour in ((False, "0.35"), (True, LIGHT_BLUE)):
            dots = self.table[self.table["chosen"] == chosen]
            plot.scatter(dots["score"], dots["slice"], s=18, c=colour, edgecolors="0.25", linewidths=0.4)
        ticks = np.unique(np.linspace(0, n_slices - 1, min(1 + int(10 * height), 6)).round().astype(int))
        plot.set(xlim=(-0.06, 1.06), xticks=[0, 0.5, 1], ylim=coronal.get_ylim())
        plot.set_xlabel(SCORE)
        plot.set_yticks(ticks, [self._name(index) for index in ticks], size=9)
        plot.yaxis.tick_right()

    def _slice(self, axes: Axes, index: int) -> None:
        self._show(axes, self.read(index), self.axial.spacing_mm[1] / self.axial.spacing_mm[0])
        here = self.table[self.table["slice"] == index]
        if self.settings.instances == "slices":
            axes.spines[:].set(color=LIGHT_BLUE if here["chosen"].any() else "none", linewidth=4)
            swatch = SCORES.to_rgba(here["score"].to_numpy())[0]
            axes.scatter(
                0.93, 0.07, s=150, c=[swatch], marker="s", edgecolors="white", transform=axes.transAxes
            )
            return
        for column, row, _, score, chosen in here.itertuples(index=False):
            corner = (column, row) - self.sides / 2
            edge, thickness = (LIGHT_BLUE, 1.2) if chosen else ("0.5", 0.3)
            axes.add_patch(Rectangle(corner, *self.sides, fill=False, edgecolor=edge, lw=thickness))
            # A swatch, since a tint over the whole patch would look like ground glass.
            axes.add_patch(Rectangle(corner + self.sides / 12, *self.sides / 6, color=SCORES.to_rgba(score)))

    def _show(self, axes: Axes, values: Plane, aspect: float) -> None:
        """Pictures get no side marks or scale bar, since nothing tells their sides or scale."""
        axes.imshow(self._grey(values), aspect=aspect, interpolation="bilinear")
        axes.set(xticks=[], yticks=[], facecolor="black", autoscale_on=False)
        if not self.axial.volume.calibrated:
            return
        backing = {"facecolor": "black", "alpha": 0.6, "pad": 1.5, "lw": 0}
        style: dict[str, Any] = {"transform": axes.transAxes, "color": "white", "bbox": backing}
        axes.text(0.025, 0.97, "R", ha="left", va="top", size=12, weight="bold", **style)
        axes.text(0.96, 0.97, "L", ha="right", va="top", size=12, weight="bold", **style)
        width_mm = self.axial.shape[0] * self.axial.spacing_mm[0]
        bar_mm = max((mm for mm in (5, 10, 20, 50, 100) if mm <= SCALE_BAR_SHARE * width_mm), default=1)
        for colour, thickness in (("black", 4.5), ("white", 2.5)):
            ends = [0.03, 0.03 + bar_mm / width_mm]
            axes.plot(
                ends, [0.03] * 2, color=colour, lw=thickness, solid_capstyle="butt", transform=axes.transAxes
            )
        axes.text(0.035, 0.06, f"{bar_mm} mm", size=8, **style)

    def _grey(self, values: Plane) -> Pixels:
        """In the first window alone: three as colours would hide the scores' own."""
        return windowed(values, windows_of(self.axial, self.settings)[:1])

    def _name(self, index: int) -> str:
        """A slice by its index in the source volume, as in the table of instances and the overlay."""
        axis = self.axial.slice_axis
        return f"{'xyz'[axis]} = {self.axial.to_source(np.array([[0, 0, index]]))[0, axis]}"


def _legend(figure: Figure, summary: str, with_representatives: bool) -> None:
    figure.text(0.015, 0.055, summary, size=11)
    handles: list[Artist] = [Line2D([], [], color="0.6", lw=1, label="Highest score on each slice")]
    if with_representatives:
        handles.insert(0, Patch(facecolor="none", edgecolor=LIGHT_BLUE, lw=3, label="Representative"))
    figure.legend(handles=handles, loc="lower left", bbox_to_anchor=(0.007, 0.005), ncols=2, frameon=False)
    bar = figure.colorbar(SCORES, figure.add_axes((0.45, 0.03, 0.185, 0.015)), orientation="horizontal")
    bar.ax.set_title(SCORE, size=10, pad=3)
