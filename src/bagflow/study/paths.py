"""Where a study's results lie, for the stages that share them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from bagflow.study.study import STUDY
from bagflow.utils.files import DRAFT, discard, safe_name

OF_A_PREDICTION = ("heatmaps/*", "qupath/*")
OF_A_STUDY = (*OF_A_PREDICTION, "models/*", "ablation/*", "ablation.html")


def heatmap_path(model: str, sample_id: str) -> Path:
    return Path("heatmaps", model, f"{safe_name(sample_id)}.jpg")


def fit_tables(fits: Iterable[Path], table: str) -> list[Path]:
    """Each fold's `predictions` or `instances`."""
    return [part for fit in fits for part in sorted(fit.glob(f"{table}-*.parquet"))]


def discard_stale(folder: Path, models: Collection[str], results: Iterable[str]) -> None:
    """Of these results, what this run will not write again, if it was made for other samples or folds."""
    changed = max(path.stat().st_mtime for path in (folder / STUDY, folder / "folds.csv") if path.exists())
    for path in (path for pattern in results for path in folder.glob(pattern)):
        if path.name not in models and not path.name.startswith(DRAFT) and path.stat().st_mtime < changed:
            discard(path)
    for path in folder.glob("instances/*.parquet"):  # read as one table, like predictions.csv
        if path.stem not in models:
            discard(path)
