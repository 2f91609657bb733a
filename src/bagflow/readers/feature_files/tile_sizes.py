"""Find CLAM files that were tiled at different scales. Unlike the other tools, CLAM states no scale."""

from collections.abc import Callable, Mapping

from bagflow.readers.base import PIXELS, Positions
from bagflow.readers.feature_files.settings import Imported
from bagflow.readers.grids import commonest_step
from bagflow.utils.wording import quoted

MAX_RATIO = 1.4
"""Scanners at one magnification differ by less than this, and a pyramid's levels by more."""
MIN_NEIGHBOURS = 4


def unscaled_side_px(
    tool: str, unit: str, extent: float | None, read_coords: Callable[[], Positions], settings: Imported
) -> float | None:
    """Return the side of CLAM's tiles in level-0 pixels: as the file states it, or as they are spaced."""
    if (tool, unit) != ("CLAM", PIXELS):
        return None
    if extent and extent != settings.tile_px:
        return extent
    coords = read_coords()
    return commonest_step(coords, max(MIN_NEIGHBOURS, len(coords) // 2))


def mixed_tile_sizes(tiles: Mapping[str, tuple[float, float | None]]) -> list[str]:
    """Return a problem unless the samples' tiles, given as side in pixels and pixel size, are of one size."""
    is_physical = all(mpp for _, mpp in tiles.values())
    sides = {name: side * (mpp if mpp and is_physical else 1) for name, (side, mpp) in tiles.items()}
    groups: list[list[str]] = []
    for name in sorted(sides, key=sides.__getitem__):
        if not groups or sides[name] > MAX_RATIO * sides[groups[-1][0]]:
            groups.append([])
        groups[-1].append(name)
    if len(groups) < 2:
        return []
    unit, remedy = "µm", "Tile them again at one scale."
    if not is_physical:
        unit = "level-0 pixels"
        remedy += " If the slides differ in pixel size to match, give every row of every sheet its `mpp`."
    listing = "".join(f"\n  {sides[names[0]]:.4g} {unit}: {quoted(names)}" for names in groups)
    return [
        f"These features come from tiles of different sizes, which one model cannot mix. {remedy}{listing}"
    ]
