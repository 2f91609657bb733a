"""Write masks.html: every sample's tissue mask, worst first."""

from concurrent.futures import ThreadPoolExecutor

from bagflow.features.tile_sets import load_tile_set
from bagflow.render.masks import MaskCard, MaskCards, mask_card
from bagflow.render.pages import write_page
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def write_masks_page(study: Study, paths: ResultPaths, threads: int) -> None:
    """The cards are kept too, so that the report need not decode every overview again."""
    cards = worst_first(study, threads)
    MaskCards(worst_first=tuple(cards)).save(paths.mask_cards)
    write_page("masks.html", paths.page("masks"), name=paths.folder.name, study=study, masks=cards)


def worst_first(study: Study, threads: int) -> list[MaskCard]:
    with ThreadPoolExecutor(threads) as pool:
        cards = pool.map(
            lambda name: mask_card(name, load_tile_set(study.entries[name].tile_set)), study.entries
        )
        return sorted(cards, key=lambda card: card.rank)
