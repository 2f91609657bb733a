"""What was taken for tissue, as a card for each sample."""

import numpy as np
from PIL import Image, ImageFilter

from bagflow.readers.base import ARTEFACT, TISSUE, TileSet
from bagflow.render.pages import embedded
from bagflow.utils.settings import Settings

CARD_PX = 360
OUTLINES = {ARTEFACT: (230, 0, 0), TISSUE: (0, 150, 40)}


class MaskCard(Settings):
    sample_id: str
    picture: str
    instances: int
    concerns: tuple[str, ...]
    artefact_share: float
    icc_profile: bool

    @property
    def rank(self) -> tuple[int, float, int]:
        """Lowest for the mask that most needs a look."""
        return -len(self.concerns), -round(self.artefact_share, 2), self.instances


class MaskCards(Settings):
    worst_first: tuple[MaskCard, ...]


def mask_card(sample_id: str, tile_set: TileSet) -> MaskCard:
    picture = Image.fromarray(tile_set.overview)
    picture.thumbnail((CARD_PX, CARD_PX))
    mask = np.asarray(Image.fromarray(tile_set.mask).resize(picture.size, Image.Resampling.NEAREST))
    for kind, colour in OUTLINES.items():
        area = Image.fromarray((mask == kind) * np.uint8(255))
        picture.paste(colour, mask=area.filter(ImageFilter.FIND_EDGES))
    tissue, artefact = ((tile_set.mask == kind).sum() for kind in (TISSUE, ARTEFACT))
    return MaskCard(
        sample_id=sample_id,
        picture=embedded(picture, CARD_PX),
        instances=len(tile_set.coords),
        concerns=tile_set.concerns,
        artefact_share=float(artefact / max(tissue + artefact, 1)),
        icc_profile=tile_set.facts.get("icc_profile", False),
    )
