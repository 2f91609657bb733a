"""A slide's heatmap: the representatives and the instance probability over the tissue, and the top tiles."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from bagflow.readers.base import Pixels, TileSet
from bagflow.readers.feature_files.modality import MICRONS

TOP_TILES = 6
WIDTH_PX, MARGIN_PX, GAP_PX, TILE_PX = 1676, 20, 20, 256
PANEL_WIDTH_PX = (WIDTH_PX - 2 * MARGIN_PX - GAP_PX) // 2
LIGHT_BLUE, DARK_BLUE = "#5fd0ff", "#0b1f8f"
PROBABILITY = ScalarMappable(Normalize(0, 1), "YlOrRd")


class View:
    """The part of the overview that holds the tiles, at the size that it is shown."""

    def __init__(self, tile_set: TileSet) -> None:
        low, high = tile_set.coords.min(0), tile_set.coords.max(0) + tile_set.extent
        margin, whole = (
            0.04 * (high - low).max(),
            np.multiply(tile_set.overview.shape[1::-1], tile_set.downsample),
        )
        self.low, self.high = (low - margin).clip(0), np.minimum(high + margin, whole)
        self.scale = PANEL_WIDTH_PX / (self.high - self.low).max()
        """Panel pixels to a level-0 pixel."""
        self.size = np.rint((self.high - self.low) * self.scale).astype(int).clip(1)
        box = np.minimum(
            np.hstack([self.low, self.high]) / tile_set.downsample, tile_set.overview.shape[1::-1] * 2
        )
        self.tissue = Image.fromarray(tile_set.overview).resize(self.size.tolist(), box=tuple(box))
        self.extent = tile_set.extent

    def painted(self, corners: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each tile's own rectangle filled with its value, the highest on top. NaN where there is no tile."""
        canvas = np.full(self.size[::-1], np.nan)
        starts = np.rint((corners - self.low) * self.scale).astype(int)
        stops = np.maximum(np.rint((corners + self.extent - self.low) * self.scale).astype(int), starts + 1)
        order = values.argsort()
        for (left, top), (right, bottom), value in zip(
            starts[order], stops[order], values[order], strict=True
        ):
            canvas[top:bottom, left:right] = value
        return canvas


def draw_slide(
    tile_set: TileSet,
    instances: pd.DataFrame,
    top_tiles: Sequence[Pixels],
    outline: BaseGeometry | None,
    title: str,
    caption: str,
    finding: str,
) -> Figure:
    """`top_tiles` are the pixels of the instances with the highest `probability`, in that order, if any."""
    view, corners = View(tile_set), instances[["x", "y"]].to_numpy()
    panel_px = max(int(view.size[1]), 200)
    page = _Page(height_px=panel_px + (TILE_PX + 270 if top_tiles else 200))
    page.text(MARGIN_PX, 34, shorten(title, 110), size=17, weight="bold")
    page.text(MARGIN_PX, 62, caption, size=12)
    right_px, below_px = MARGIN_PX + PANEL_WIDTH_PX + GAP_PX, 110 + panel_px
    left, right = (page.axes(x, 110, PANEL_WIDTH_PX, panel_px) for x in (MARGIN_PX, right_px))

    chosen = instances["representative"].to_numpy()
    handles: list[Patch | Line2D] = []
    if chosen.all() and len(chosen) > 1 and instances["cluster"].nunique() == 1:
        page.text(MARGIN_PX, 100, f"Tissue: all {len(chosen):,} tiles take part", size=13)
        picture = np.asarray(view.tissue)
    else:
        page.text(MARGIN_PX, 100, f"Representatives: {chosen.sum():,} of {len(chosen):,} tiles", size=13)
        covered = view.painted(corners[chosen], np.ones(chosen.sum()))
        picture = _blended(
            np.asarray(view.tissue), np.array(to_rgb(LIGHT_BLUE)), 0.6 * np.nan_to_num(covered)
        )
        handles.append(
            Patch(color=LIGHT_BLUE, label="Representative: the tiles that the prediction rests on")
        )
    _show(left, picture, view, tile_set, outline)

    page.text(right_px, 100, f"Tile probability of {shorten(finding, 60)}", size=13)
    probability = view.painted(corners, instances["probability"].to_numpy())
    # Grey tissue, so that no stain can be mistaken for a score.
    grey = np.asarray(view.tissue.convert("L"))[:, :, None]
    colours = PROBABILITY.to_rgba(np.nan_to_num(probability))[:, :, :3]
    _show(right, _blended(grey, colours, 0.62 * np.isfinite(probability)), view, tile_set, outline)
    page.figure.colorbar(
        PROBABILITY, page.axes(right_px + 200, below_px + 14, 400, 14), orientation="horizontal"
    )

    if outline is not None:
        handles.append(Line2D([], [], color=DARK_BLUE, lw=2, label="Annotation"))
    legend = page.axes(MARGIN_PX, below_px, PANEL_WIDTH_PX, 44)
    legend.set_axis_off()
    legend.legend(handles=handles, loc="center left", ncols=2, frameon=False, fontsize=11, borderaxespad=0)

    side = f", {tile_set.extent * tile_set.mpp:.0f} µm wide" if tile_set.mpp else ""
    if not top_tiles:
        page.text(
            MARGIN_PX,
            below_px + 70,
            " ".join(["No tiles are shown, since the slide is not at hand.", *tile_set.concerns]),
        )
        return page.figure
    page.text(MARGIN_PX, below_px + 90, f"The tiles of highest probability{side}", size=13)
    top = instances.nlargest(len(top_tiles), "probability").itertuples()
    for rank, (tile, row) in enumerate(zip(top_tiles, top, strict=True)):
        x_px = MARGIN_PX + rank * (TILE_PX + GAP_PX)
        axes = page.axes(x_px, below_px + 102, TILE_PX, TILE_PX)
        axes.imshow(tile)
        axes.set_axis_off()
        page.text(
            x_px, below_px + TILE_PX + 124, f"{rank + 1}.  p = {row.probability:.2f}   at {row.x}, {row.y}"
        )
        centre = (row.x + tile_set.extent / 2, row.y + tile_set.extent / 2)
        right.text(*centre, str(rank + 1), ha="center", va="center", size=9, bbox=_BADGE)
    return page.figure


_BADGE = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}


class _Page:
    """A figure laid out in pixels from its top left, so that tiles are shown unscaled."""

    def __init__(self, height_px: int) -> None:
        self.height_px = height_px
        self.figure = Figure((WIDTH_PX / 100, height_px / 100), dpi=100)

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        bottom = 1 - (y + height) / self.height_px
        return self.figure.add_axes((x / WIDTH_PX, bottom, width / WIDTH_PX, height / self.height_px))

    def text(self, x: float, y: float, text: str, size: int = 10, weight: str = "normal") -> None:
        self.figure.text(
            x / WIDTH_PX, 1 - y / self.height_px, text, size=size, weight=weight, parse_math=False
        )


def _blended(below: Pixels, colour: NDArray[np.float64], opacity: NDArray[np.float64]) -> Pixels:
    return np.asarray(below + opacity[:, :, None] * (255 * colour - below), np.uint8)


def _show(axes: Axes, picture: Pixels, view: View, tile_set: TileSet, outline: BaseGeometry | None) -> None:
    """The axes are in level-0 pixels."""
    (left, top), (right, bottom) = view.low, view.high
    axes.imshow(picture, extent=(left, right, bottom, top), interpolation="nearest")
    axes.set_axis_off()
    if outline is not None:
        rings = shapely.get_rings(shapely.get_parts(outline))
        axes.add_collection(LineCollection([r.coords for r in rings], color=DARK_BLUE, lw=2), autolim=False)
    if mpp := 1 if tile_set.unit == MICRONS else tile_set.mpp:
        quarter_um = PANEL_WIDTH_PX / view.scale * mpp / 4
        length_um = max(
            n * 10**power for power in range(7) for n in (1, 2, 5) if n * 10**power <= max(quarter_um, 1)
        )
        label = f"{length_um // 1000} mm" if length_um >= 1000 else f"{length_um} µm"
        bar = AnchoredSizeBar(
            axes.transData, length_um / mpp, label, "lower left", 0.4, size_vertical=4 / view.scale
        )
        bar.patch.set(edgecolor="none", alpha=0.8)
        axes.add_artist(bar)
