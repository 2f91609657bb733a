"""A slide's heatmap: the tissue with its representatives, the tiles' scores over it, and the top tiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from math import ceil

import numpy as np
import pandas as pd
import shapely
from PIL import Image
from shapely.geometry.base import BaseGeometry

from bagflow.readers.base import MICRONS, Pixels, Positions, TileSet
from bagflow.render.canvas import HEADER_PX, MARGIN_PX, QUIET, Canvas
from bagflow.render.layers import REPRESENTATIVE_COLOUR, Layer

TOP_TILES, TILE_PX, GAP_PX, TITLE_PX = 6, 256, 20, 34
WIDTH_PX = 2 * MARGIN_PX + TOP_TILES * (TILE_PX + GAP_PX) - GAP_PX
GRID_WIDTH_PX, MAX_GRID_TILE_PX = 1100, 96
"""Of a page that shows no pixels, but only the grid of tiles."""
TILE_ROW_PX, KEY_PX = TILE_PX + 146, 46
MAX_COLUMNS, OPACITY = 4, 170
ANNOTATION_COLOUR = (0, 0, 0)

Corner = tuple[int, int]


@dataclass(frozen=True)
class TopTile:
    corner: Corner
    score: float
    layer: Layer


def top_tiles(instances: pd.DataFrame, layers: Sequence[Layer]) -> list[TopTile]:
    """Choose the highest tiles of each map and, of a diverging one, also the lowest."""
    ends = [(layer, -1) for layer in layers] + [(layer, 1) for layer in layers if layer.low is not None]
    scores = {layer: instances[layer.column].to_numpy() for layer in layers}
    if len(layers) > 1:
        ends.sort(key=lambda end: -scores[end[0]].max())
    x, y, each = instances["x"].to_numpy(), instances["y"].to_numpy(), max(TOP_TILES // len(ends), 1)
    chosen = [
        TopTile((int(x[row]), int(y[row])), float(scores[layer][row]), layer)
        for layer, sign in ends
        for row in (sign * scores[layer]).argsort(kind="stable")[:each]
    ]
    return chosen[:TOP_TILES]


def selects(instances: pd.DataFrame) -> bool:
    """Say whether the model chose among the tiles, as opposed to using them all."""
    return not instances["representative"].to_numpy().all() or bool(np.ptp(instances["cluster"].to_numpy()))


def maps_only(heatmap: Image.Image, size_px: int) -> Image.Image:
    """Cut a heatmap's file down to its maps, for a thumbnail in which text and tiles could not be read."""
    width, height = heatmap.size
    bottom = height - (TILE_ROW_PX - KEY_PX) * (width == WIDTH_PX)
    heatmap.draft("RGB", (size_px, size_px * height // width))
    shrunk = heatmap.width / width
    return heatmap.crop((0, round(HEADER_PX * shrunk), heatmap.width, round(bottom * shrunk)))


class SlideView:
    """The part of a slide that holds its tiles, prepared once for the heatmaps of every model.

    `pixels` holds the top tiles by their corners. It is empty if the slide is not at hand.
    """

    def __init__(
        self,
        tile_set: TileSet,
        layers: Sequence[Layer],
        pixels: Mapping[Corner, Pixels],
        annotation: BaseGeometry | None = None,
    ) -> None:
        self.tile_set, self.layers, self.pixels, self.annotation = tile_set, layers, pixels, annotation
        self.width = WIDTH_PX if pixels else GRID_WIDTH_PX
        panels = len(layers) + 1
        self.columns = ceil(panels / ceil(panels / MAX_COLUMNS))
        self.panel_px = (self.width - 2 * MARGIN_PX + GAP_PX) // self.columns - GAP_PX

        low, high = tile_set.coords.min(0), tile_set.coords.max(0) + tile_set.extent
        margin, overview_px = 0.04 * (high - low).max(), np.array(tile_set.overview.shape[1::-1])
        self.low = (low - margin).clip(0)
        high = np.minimum(high + margin, overview_px * tile_set.downsample)
        self.scale = self.panel_px / (high - self.low).max()
        """Panel pixels to a level-0 pixel."""
        if not pixels:
            self.scale = min(self.scale, MAX_GRID_TILE_PX / tile_set.extent)
        size = np.rint((high - self.low) * self.scale).astype(int).clip(1)
        box = np.minimum(np.r_[self.low, high] / tile_set.downsample, np.tile(overview_px, 2))
        self.tissue = Image.fromarray(tile_set.overview).resize(
            size.tolist(), Image.Resampling.BILINEAR, tuple(box)
        )
        # The scores lie over grey tissue, so that no stain can be mistaken for one.
        self.grey = self.tissue.convert("L").convert("RGB")

    def draw(self, instances: pd.DataFrame, title: str, caption: Sequence[str]) -> Image.Image:
        row_px = TITLE_PX + self.tissue.height + 8
        bottom = HEADER_PX + row_px * ceil((len(self.layers) + 1) / self.columns)
        page = Canvas.page(self.width, bottom + (TILE_ROW_PX if self.pixels else 84), title, caption)
        corners = np.column_stack([instances["x"], instances["y"]])
        top, keys = top_tiles(instances, self.layers) if self.pixels else [], {}
        tissue, heading = Canvas(self.tissue.copy()), f"All {len(corners):,} tiles take part"
        if selects(instances):
            chosen = corners[instances["representative"].to_numpy()]
            tissue.outline((0, 0), self._painted(chosen, [1] * len(chosen)) > 0, REPRESENTATIVE_COLOUR, 3)
            heading = f"Representatives: {len(chosen):,} of {len(corners):,} tiles"
            keys["Representatives"] = REPRESENTATIVE_COLOUR
        if self.annotation is not None:
            keys["Annotation"] = ANNOTATION_COLOUR
        maps = ((layer.title, self._map(corners, instances, layer, top)) for layer in self.layers)
        for number, (name, panel) in enumerate(chain([(heading, tissue)], maps)):
            row, column = divmod(number, self.columns)
            x, y = MARGIN_PX + column * (self.panel_px + GAP_PX), HEADER_PX + row * row_px
            page.text(x, y + 6, name, 19, room=self.panel_px)
            self._annotate(panel)
            page.image.paste(panel.image, (x, y + TITLE_PX))
            if mpp := 1 if self.tile_set.unit == MICRONS else self.tile_set.mpp:
                page.scale_bar(x, y + row_px - 8, self.panel_px, mpp / self.scale)
        x = MARGIN_PX
        for name, colour in keys.items():
            page.draw.rectangle((x, bottom + 6, x + 22, bottom + 24), outline=colour, width=3)
            x += 60 + page.text(x + 30, bottom + 5, name)
        page.colour_bar(self.width // 2 + GAP_PX // 2, bottom + 4, 480, self.layers[0])
        self._show_tiles(page, bottom + 54, top)
        return page.image

    def _painted(self, corners: Positions, levels: Sequence[int]) -> Pixels:
        """Fill each tile's own rectangle with its level, the last on top. Where there is no tile, it is 0."""
        painted = np.zeros(self.tissue.size[::-1], np.uint8)
        starts = np.rint((corners - self.low) * self.scale).astype(int)
        stops = np.rint((corners + self.tile_set.extent - self.low) * self.scale).astype(int)
        boxes = np.hstack([starts, np.maximum(stops, starts + 1)]).clip(0).tolist()
        for (left, top, right, bottom), level in zip(boxes, levels, strict=True):
            painted[top:bottom, left:right] = level
        return painted

    def _map(self, corners: Positions, instances: pd.DataFrame, layer: Layer, top: list[TopTile]) -> Canvas:
        scores = instances[layer.column].to_numpy(float)
        order = layer.strength(scores).argsort()
        levels = np.rint(255 * scores[order]).clip(1).astype(int).tolist()
        paint = Image.fromarray(self._painted(corners[order], levels))
        paint.putpalette(np.c_[layer.colours, [0] + [OPACITY] * 255].astype(np.uint8).tobytes(), "RGBA")
        panel, paint = Canvas(self.grey.copy()), paint.convert("RGBA")
        panel.image.paste(paint, mask=paint)
        for rank, tile in reversed(list(enumerate(top, 1))):
            if tile.layer == layer:
                x, y = (np.add(tile.corner, self.tile_set.extent / 2) - self.low) * self.scale
                panel.draw.circle((x, y), 9, "white", QUIET)
                panel.text(x + 0.5, y - 8, str(rank), 14, align=0.5)
        return panel

    def _annotate(self, panel: Canvas) -> None:
        if self.annotation is not None:
            for ring in shapely.get_rings(shapely.get_parts(self.annotation)):
                points = (shapely.get_coordinates(ring) - self.low) * self.scale
                panel.draw.line(points.ravel().tolist(), ANNOTATION_COLOUR, 3)

    def _show_tiles(self, page: Canvas, top_px: int, tiles: list[TopTile]) -> None:
        tile_set = self.tile_set
        if not tiles:
            why = " ".join(["No tiles are shown, since the slide is not at hand.", *tile_set.concerns])
            page.text(MARGIN_PX, top_px, why, 15, QUIET, room=self.width - 2 * MARGIN_PX)
            return
        which = "highest" if self.layers[0].low is None else "highest and the lowest"
        side = f", each {tile_set.extent * tile_set.mpp:.0f} µm wide" if tile_set.mpp else ""
        page.text(MARGIN_PX, top_px, f"The tiles with the {which} scores{side}", 19)
        for rank, tile in enumerate(tiles):
            x, y = MARGIN_PX + rank * (TILE_PX + GAP_PX), top_px + 30
            page.image.paste(Image.fromarray(self.pixels[tile.corner]).resize((TILE_PX, TILE_PX)), (x, y))
            page.draw.rectangle(
                (x, y + TILE_PX, x + TILE_PX - 1, y + TILE_PX + 6), tile.layer.colour(tile.score)
            )
            name = tile.layer.high if len(self.layers) > 1 else "score"
            page.text(x, y + TILE_PX + 10, f"{rank + 1}. {name} {tile.score:.2f}", room=TILE_PX)
            page.text(x, y + TILE_PX + 32, "at x {}, y {}".format(*tile.corner), 14, QUIET)
