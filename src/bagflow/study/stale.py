"""Results that a rerun leaves behind."""

from collections.abc import Collection, Iterable

from bagflow.study.paths import ResultPaths
from bagflow.utils.files import DRAFT, discard

OF_A_PREDICTION = ("heatmaps/*", "qupath/*")
OF_A_STUDY = (*OF_A_PREDICTION, "models/*", "ablation/*", "ablation.html")


def discard_stale(paths: ResultPaths, models: Collection[str], results: Iterable[str]) -> None:
    """Of these results, what this run will not write again, if it was made for other samples or folds."""
    changed = max(path.stat().st_mtime for path in (paths.study, paths.table("folds")) if path.exists())
    for path in (path for pattern in results for path in paths.folder.glob(pattern)):
        if path.name not in models and not path.name.startswith(DRAFT) and path.stat().st_mtime < changed:
            discard(path)
    for path in paths.folder.glob("instances/*.parquet"):  # read as one table, like predictions.csv
        if path.stem not in models:
            discard(path)
