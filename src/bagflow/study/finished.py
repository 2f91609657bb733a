"""Taking up a finished study from anywhere, and writing beside it without harm."""

from collections.abc import Iterable
from pathlib import Path

from bagflow.errors import InputError
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import read_csv
from bagflow.utils.wording import quoted


def finished_study(folder: Path) -> Study:
    """Load a finished study. Feature paths come from samples.csv, so it opens from any directory."""
    paths = ResultPaths(folder)
    if not paths.study.is_file() or not paths.table("samples").is_file():
        raise InputError(f"{folder} is not a study with features. Give results/<study>, once it has run.")
    study, table = Study.load(paths.study), read_csv(paths.table("samples"), ["sample_id", "features"])
    stores, entries = dict(zip(table["sample_id"], table["features"], strict=True)), {}
    for name, entry in study.entries.items():
        features = (folder / stores[name]).resolve()
        tile_set = features.parents[1] / entry.tile_set.parent.name / entry.tile_set.name
        entries[name] = entry.model_copy(update={"features": features, "tile_set": tile_set})
    return study.model_copy(update={"entries": entries})


def require_free(out: Path, command: str, results: Iterable[str]) -> None:
    """Refuse a folder that holds files with the names of a command's results, unless it wrote there."""
    taken = sorted({path.relative_to(out).parts[0] for pattern in results for path in out.glob(pattern)})
    if taken and not (out / f".bagflow-{command}").exists():
        raise InputError(
            f"{out} already holds {quoted(taken)}, which would be replaced. Choose another --out."
        )


def claim(out: Path, command: str, results: Iterable[str]) -> None:
    """Mark a folder as a command's, unless that would overwrite files that it did not write."""
    require_free(out, command, results)
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / f".bagflow-{command}").touch()
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from error
