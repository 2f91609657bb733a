"""Loading a finished study from any working directory."""

from itertools import chain
from pathlib import Path

from bagflow.errors import InputError
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import read_csv


def finished_study(folder: Path) -> Study:
    """Load a finished study. Feature paths come from samples.csv, so it opens from any directory."""
    paths = ResultPaths(folder)
    if not paths.study.is_file() or not paths.table("samples").is_file():
        raise InputError(f"{folder} is not a study with features. Give results/<study>, once it has run.")
    study, table = Study.load(paths.study), read_csv(paths.table("samples"), ["sample_id", "features"])
    stores, entries = dict(zip(table["sample_id"], table["features"], strict=True)), {}
    for name, entry in study.entries.items():
        # A study that has moved, as into earlier/, finds its store from a folder above it or by the config.
        places = chain(
            (start / stores[name] for start in (folder, *folder.absolute().parents)), [entry.features]
        )
        found = (place for place in places if place.name == Path(stores[name]).name and place.is_dir())
        features = next(found, folder / stores[name]).resolve()
        tile_set = features.parents[1] / entry.tile_set.parent.name / entry.tile_set.name
        entries[name] = entry.model_copy(update={"features": features, "tile_set": tile_set})
    return study.model_copy(update={"entries": entries})
