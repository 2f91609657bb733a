"""What was taken for tissue, as a card for each sample."""

import numpy as np
from PIL import Image

from bagflow.features.sharpness import BLURRED
from bagflow.readers.base import ARTEFACT, MICRONS, PIXELS, TISSUE, TileSet
from bagflow.render.canvas import Canvas
from bagflow.render.pages import Picture
from bagflow.utils.settings import Settings

CARD_PX = 1100
OUTLINES = {ARTEFACT: (230, 0, 0), TISSUE: (0, 150, 40)}


class MaskCard(Settings):
    sample_id: str
    picture: Picture | None
    instances: int
    concerns: tuple[str, ...]
    artefact_share: float
    icc_profile: bool
    area_mm2: float | None
    sharpness: float | None

    @property
    def is_blurred(self) -> bool:
        return self.sharpness is not None and self.sharpness < BLURRED

    @property
    def rank(self) -> tuple[float, int, float, int]:
        """Lowest for the mask that most needs a look."""
        sharpness = BLURRED if self.sharpness is None else min(self.sharpness, BLURRED)
        return sharpness, -len(self.concerns), -round(self.artefact_share, 2), self.instances


class MaskCards(Settings):
    worst_first: tuple[MaskCard, ...]


def mask_card(sample_id: str, tile_set: TileSet, max_px: int = CARD_PX) -> MaskCard:
    """Outline the mask on the overview. The lines are thick enough to be seen in a thumbnail."""
    picture = Image.fromarray(tile_set.overview)
    picture.thumbnail((max_px, max_px), Image.Resampling.BILINEAR)
    mask = np.asarray(Image.fromarray(tile_set.mask).resize(picture.size, Image.Resampling.NEAREST))
    canvas, longest = Canvas(picture), max(picture.size)
    for kind, colour in OUTLINES.items():
        canvas.outline((0, 0), mask == kind, colour, max(round(longest / 220), 1))
    tissue, artefact = (int((tile_set.mask == kind).sum()) for kind in (TISSUE, ARTEFACT))
    if um_per_px := _overview_scale(tile_set):
        shrunk = um_per_px * tile_set.overview.shape[1] / picture.width
        canvas.scale_bar(
            0, picture.height, picture.width, shrunk, max(min(longest // 30, picture.height // 16), 11)
        )
    is_flat = tile_set.coords.shape[1] == 2
    return MaskCard(
        sample_id=sample_id,
        picture=Picture.of(picture, max_px, compact=max_px < CARD_PX),
        instances=len(tile_set.coords),
        concerns=tile_set.concerns,
        artefact_share=artefact / max(tissue + artefact, 1),
        icc_profile=tile_set.facts.get("icc_profile", False),
        area_mm2=tissue * (um_per_px / 1000) ** 2 if um_per_px and is_flat else None,
        sharpness=tile_set.facts.get("sharpness"),
    )


def _overview_scale(tile_set: TileSet) -> float | None:
    """Give the micrometres in a pixel of the overview. A volume's longest side is the overview's height."""
    if tile_set.unit == "mm":
        spacing_mm = np.linalg.norm(np.array(tile_set.facts["affine_lps"])[:3, :3], axis=0)
        return float(1000 * (spacing_mm * tile_set.facts["shape"]).max() / len(tile_set.overview))
    mpp = {PIXELS: tile_set.mpp, MICRONS: 1}.get(tile_set.unit)
    return mpp and mpp * tile_set.downsample
