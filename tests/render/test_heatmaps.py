"""Heatmaps and masks, read back from their pixels."""

from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps
from PIL import Image

from bagflow.readers.base import PIXELS, TISSUE, TileSet
from bagflow.render.canvas import HEADER_PX, MARGIN_PX
from bagflow.render.layers import REPRESENTATIVE_COLOUR, layers_of
from bagflow.render.masks import mask_card
from bagflow.render.slide import GAP_PX, OPACITY, TITLE_PX, SlideView, top_tiles
from bagflow.tasks import Classification, Ordinal, Regression, Survival
from tests.evaluation.predictors import THREE, TWO

SIDE, TILE_PX, ORIGIN = 4, 256, 1024
CORNERS = ORIGIN + TILE_PX * np.argwhere(np.ones((SIDE, SIDE)))
SUBTYPES = Classification(names=("A", "B"))


def tile_set(**changes):
    """A white slide at 0.5 µm a pixel, whose tissue is a square 512 µm wide."""
    mask = np.zeros((384, 384), np.uint8)
    mask[128:256, 128:256] = TISSUE
    return replace(
        TileSet(CORNERS, TILE_PX, PIXELS, 0.5, np.full((384, 384, 3), 255, np.uint8), mask, 8), **changes
    )


def instances(task, marked, score, rest):
    """One tile has this score, in the last map only, and is the representative."""
    is_marked, layers = np.arange(len(CORNERS)) == marked, layers_of(task)
    scores = {layer.column: np.where(is_marked & (layer == layers[-1]), score, rest) for layer in layers}
    return pd.DataFrame(CORNERS, columns=["x", "y"]).assign(
        cluster=is_marked * 1, representative=is_marked, **scores
    )


def colour_at(view, picture, panel, place):
    x, y = (place - view.low) * view.scale
    return picture.getpixel((MARGIN_PX + panel * (view.panel_px + GAP_PX) + x, HEADER_PX + TITLE_PX + y))


@pytest.mark.parametrize(
    ("task", "scale", "maps"),
    [
        (TWO, "YlOrRd", 1),
        (SUBTYPES, "RdBu_r", 1),
        (THREE, "YlOrRd", 3),
        (THREE.model_copy(update={"negative": THREE.names[0]}), "YlOrRd", 2),
        (Ordinal(names=("G1", "G2", "G3")), "RdBu_r", 1),
        (Regression(), "RdBu_r", 1),
        (Survival(), "RdBu_r", 1),
    ],
)
def test_a_score_lies_on_its_own_tile_in_its_own_map(task, scale, maps):
    view, marked = SlideView(tile_set(), layers_of(task), {}), 6
    picture = view.draw(instances(task, marked, 0.9, 0.2), "title", ["caption"])
    assert len(view.layers) == maps
    for panel in range(1, maps + 1):
        found = [colour_at(view, picture, panel, corner + TILE_PX / 3) for corner in CORNERS]
        scores = np.where((np.arange(len(CORNERS)) == marked) & (panel == maps), 0.9, 0.2)
        over_white = 255 + OPACITY * (colormaps[scale](scores)[:, :3] - 1)
        np.testing.assert_allclose(found, over_white, atol=4)


def test_representatives_are_outlined_and_their_tissue_stays_visible():
    view = SlideView(tile_set(), layers_of(TWO), {})
    picture = view.draw(instances(TWO, 6, 0.9, 0.2), "title", [])
    assert colour_at(view, picture, 0, CORNERS[6] + (TILE_PX / 2, 1.5 / view.scale)) == REPRESENTATIVE_COLOUR
    assert colour_at(view, picture, 0, CORNERS[6] + TILE_PX / 2) == (255, 255, 255)


@given(st.permutations(range(len(CORNERS))))
def test_a_diverging_map_shows_the_tiles_of_both_ends(ranks):
    table = pd.DataFrame(CORNERS, columns=["x", "y"]).assign(probability=np.divide(ranks, len(ranks)))
    rising = list(map(tuple, CORNERS[np.argsort(ranks)]))
    assert [tile.corner for tile in top_tiles(table, layers_of(TWO))] == rising[::-1][:6]
    assert [tile.corner for tile in top_tiles(table, layers_of(SUBTYPES))] == rising[::-1][:3] + rising[:3]


def test_a_mask_has_its_area_and_a_true_scale_bar():
    card = mask_card("a", tile_set())
    assert card.area_mm2 == pytest.approx(0.512**2)
    picture = np.asarray(Image.open(BytesIO(b64decode(card.picture.url.split(",")[1]))).convert("L"))
    assert (picture[-9] < 128).sum() == 200 / (0.5 * 8)  # the roundest length within a quarter of 1,536 µm


def test_blurred_slides_come_first_and_then_concerns():
    cards = [
        mask_card("sharp", tile_set(facts={"sharpness": 1.2})),
        mask_card("concern", tile_set(concerns=("Look.",), facts={"sharpness": 0.7})),
        mask_card("soft", tile_set(facts={"sharpness": 0.3})),
        mask_card("blurred", tile_set(facts={"sharpness": 0.1})),
    ]
    ranked = sorted(cards, key=lambda card: card.rank)
    assert [card.sample_id for card in ranked] == ["blurred", "soft", "concern", "sharp"]
