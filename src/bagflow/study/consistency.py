"""Whether a study's scans are alike enough for one model, from their headers or from their stores."""

from collections import defaultdict
from collections.abc import Mapping
from math import isclose

from bagflow.cohort.confounders import confounders
from bagflow.features.store import Store
from bagflow.readers.base import ImageInfo
from bagflow.readers.feature_files.modality import described, mixed_feature_problems
from bagflow.readers.feature_files.tile_sizes import mixed_tile_sizes, unscaled_side_px
from bagflow.readers.kinds import file_type
from bagflow.study.study import Study
from bagflow.utils.wording import quoted

MPP_TOLERANCE = 0.05


def mixed_headers(headers: Mapping[str, ImageInfo]) -> list[str]:
    """Return a problem for each way in which the scans differ that one model cannot bear."""
    sides = {name: (side, info.mpp) for name, info in headers.items() if (side := info.tile_side_px)}
    return mixed_feature_problems(
        {name: info.made_from for name, info in headers.items()}
    ) + mixed_tile_sizes(sides)


def mixed_stores(study: Study, stores: Mapping[str, Store]) -> list[str]:
    """Return a problem for each way in which the features differ that one model cannot bear."""
    makes = {name: described(store.attributes["preprocessing"]) for name, store in stores.items()}
    return mixed_feature_problems(makes) + mixed_tile_sizes(tile_sides(study, stores))


def tile_sides(study: Study, stores: Mapping[str, Store]) -> dict[str, tuple[float, float | None]]:
    """Return the tiles' side in level-0 pixels, and the pixel size, of each CLAM file that shows them."""
    sides = {}
    if imported := study.preprocessing.imported:
        for name, store in stores.items():
            made, tool = store.attributes, store.attributes["scan"]["tool"]
            if side := unscaled_side_px(tool, made["unit"], made["extent"], store.coords, imported):
                sides[name] = side, made["mpp"]
    return sides


def file_type_notes(study: Study) -> list[str]:
    """Warn if the label goes with the file type, as when one class is PNG and the other JPEG."""
    types = {name: file_type(entry.scan.path) for name, entry in study.entries.items()}
    return confounders(study.usable, types, by="file type")


def overridden_pixel_sizes(sizes: Mapping[str, tuple[float | None, float | None]]) -> list[str]:
    """Warn where a given pixel size contradicts the file's. `sizes` has the one used, and the one stated."""
    samples = defaultdict(list)
    for name, (used, stated) in sizes.items():
        if used and stated and not isclose(used, stated, rel_tol=MPP_TOLERANCE):
            samples[f"{used:.3g} µm, where the file itself states {stated:.2g}"].append(name)
    return [
        f"The pixel size of {quoted(names)} was given as {sizes}. Unless the file is wrong, leave `mpp` out: "
        "tiles of another scale give other answers."
        for sizes, names in samples.items()
    ]
