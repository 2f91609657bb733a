"""Write masks.html: every sample's tissue mask, worst first."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import sqrt

from bagflow.errors import SampleError
from bagflow.features.sharpness import with_sharpness
from bagflow.features.tile_sets import load_tile_set
from bagflow.render.masks import CARD_PX, MaskCard, MaskCards, mask_card
from bagflow.render.pages import write_page
from bagflow.render.wording import Nouns
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study

MASKS_IN_REPORT = 8
FULL_SIZE_UP_TO, MIN_PX = 200, 560
"""The masks of more samples are smaller, so that the page still opens quickly."""


def write_masks_page(study: Study, paths: ResultPaths, threads: int) -> None:
    """Write the page, and keep its cards so that the report need not decode every overview again."""
    size_px = max(min(round(CARD_PX * sqrt(FULL_SIZE_UP_TO / max(len(study.entries), 1))), CARD_PX), MIN_PX)
    with ThreadPoolExecutor(threads) as pool:
        cards = sorted(
            pool.map(lambda name: _card(study, name, size_px), study.entries), key=lambda c: c.rank
        )
    rest = (card.model_copy(update={"picture": None}) for card in cards[MASKS_IN_REPORT:])
    MaskCards(worst_first=(*cards[:MASKS_IN_REPORT], *rest)).save(paths.mask_cards)
    name = paths.folder.resolve().name
    write_page("masks.html", paths.page("masks"), name=name, study=study, nouns=Nouns.of(study), masks=cards)


def read_masks(study: Study, paths: ResultPaths) -> list[MaskCard]:
    """Read the cards of the study's samples, worst first. Only the first few have their pictures."""
    cards = MaskCards.load(paths.mask_cards).worst_first if paths.mask_cards.exists() else ()
    return [card for card in cards if card.sample_id in study.entries]


def _card(study: Study, name: str, size_px: int) -> MaskCard:
    entry = study.entries[name]
    tile_set = load_tile_set(entry.tile_set)
    if study.preprocessing.has_slides and "sharpness" not in tile_set.facts:  # tiled by version 0.1
        with suppress(SampleError):
            tile_set = with_sharpness(study.preprocessing.modality, entry.scan, tile_set)
    return mask_card(name, tile_set, size_px)
