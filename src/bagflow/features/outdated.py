"""Find the tile sets of version 0.1 that a fix has made wrong, where only their pixels can tell.

Faults that a header shows are left to `Modality.revision`.
"""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from PIL import Image

from bagflow.features.tile_sets import VERSION_FILE, load_tile_set
from bagflow.readers.base import TISSUE, TileSet
from bagflow.readers.ct.settings import CT
from bagflow.readers.preprocessing import Preprocessing

INK_MPP = 24
FLAT_LEVELS = 40


def is_outdated(path: Path, preprocessing: Preprocessing) -> bool:
    """Tell whether a stored tile set kept brownish black ink, or is of a volume that its window flattened."""
    is_unmasked = preprocessing.kind == "volume" and preprocessing.ct.mask == "none"
    try:
        with ZipFile(path) as stored:
            if VERSION_FILE in stored.namelist() or not (preprocessing.has_slides or is_unmasked):
                return False
        tile_set = load_tile_set(path)
    except (BadZipFile, PermissionError):  # whatever reads it next will say so
        return False
    return _is_flat(tile_set, preprocessing.ct) if is_unmasked else _kept_ink(tile_set)


def _kept_ink(tile_set: TileSet) -> bool:
    mpp = (tile_set.mpp or 1) * tile_set.downsample
    step = max(min(int(INK_MPP / mpp), min(tile_set.mask.shape) // 32), 1)
    small = np.asarray(Image.fromarray(tile_set.overview).reduce(step))
    dark_tissue = (
        (tile_set.mask[::step, ::step] == TISSUE) & (small[..., 0] < 115) & (small[..., 0] > small[..., 2])
    )
    if not dark_tissue.any():
        return False
    from bagflow.readers.slides.density import Density
    from bagflow.readers.slides.pen import MIN_MARK_MM2, find_brownish_black

    density = Density.against(np.full(3, 243.0), small.transpose(2, 0, 1), mpp * step)
    return density.area_mm2(find_brownish_black(density) & dark_tissue) > MIN_MARK_MM2 / 3


def _is_flat(tile_set: TileSet, settings: CT) -> bool:
    if tile_set.mpp is None:  # pictures are not windowed
        return False
    for greys, window in zip(tile_set.overview[tile_set.mask == TISSUE].T, settings.windows, strict=False):
        padding = np.clip((-1000 - window.level) / window.width + 0.5, 0, 1) * 255
        body = greys[greys > padding + 8]
        if body.size and np.ptp(np.quantile(body, [0.1, 0.999])) >= FLAT_LEVELS:
            return False
    return True
