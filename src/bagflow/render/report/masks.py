"""Write masks.html: every sample's tissue mask, worst first."""

from concurrent.futures import ThreadPoolExecutor

from bagflow.features.tile_sets import load_tile_set
from bagflow.render.masks import MaskCard, MaskCards, mask_card
from bagflow.render.pages import write_page
from bagflow.stages.requests import Collect
from bagflow.study.study import Study

CARDS = "work/masks.json"
"""Kept in the study's folder, so that the report need not decode every overview again."""


def run(request: Collect, threads: int) -> None:
    study, folder = request.outcome(), request.folder
    cards = worst_first(study, threads)
    MaskCards(worst_first=tuple(cards)).save(folder / CARDS)
    write_page("masks.html", folder / "masks.html", name=folder.name, study=study, masks=cards)


def worst_first(study: Study, threads: int) -> list[MaskCard]:
    with ThreadPoolExecutor(threads) as pool:
        cards = pool.map(
            lambda name: mask_card(name, load_tile_set(study.entries[name].tile_set)), study.entries
        )
        return sorted(cards, key=lambda card: card.rank)
