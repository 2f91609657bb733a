"""Taking up a finished study from anywhere, and writing beside it without harm."""

from collections.abc import Iterable
from pathlib import Path

from bagflow.errors import InputError
from bagflow.study.study import STUDY, Study
from bagflow.utils.spreadsheets import read_csv
from bagflow.utils.wording import quoted


def finished_study(folder: Path) -> Study:
    """With the places of its stores taken from samples.csv, so that the working directory does not matter."""
    if not (folder / STUDY).is_file() or not (folder / "samples.csv").is_file():
        raise InputError(f"{folder} is not a study with features. Give results/<study>, once it has run.")
    study, table = Study.load(folder / STUDY), read_csv(folder / "samples.csv", ["sample_id", "features"])
    stores, items = dict(zip(table["sample_id"], table["features"], strict=True)), {}
    for name, item in study.entries.items():
        features = (folder / stores[name]).resolve()
        tile_set = features.parents[1] / item.tile_set.parent.name / item.tile_set.name
        items[name] = item.model_copy(update={"features": features, "layout": tile_set})
    return study.model_copy(update={"items": items})


def claim(out: Path, command: str, results: Iterable[str]) -> None:
    """Mark a folder as this command's, unless that would overwrite files that it did not write."""
    mark = out / f".bagflow-{command}"
    if mark.exists():
        return
    if taken := sorted({path.relative_to(out).parts[0] for pattern in results for path in out.glob(pattern)}):
        raise InputError(
            f"{out} already holds {quoted(taken)}, which would be replaced. Choose another --out."
        )
    try:
        out.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from error
