"""Moving finished results into `earlier/` before a run replaces them or makes them out of date."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path

from bagflow.cohort.settings import ExternalCohort
from bagflow.config import Config
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import discard
from bagflow.utils.ownership import SetAside, recorded
from bagflow.utils.wording import quoted

_AFTER_FOLDS = {"gather", "score", "measure", "draw", "external_report", "report", "compare_variants"}
OUTDATES = {
    "collect": {"shared_folds", "folds", "predict", "prediction_report", *_AFTER_FOLDS},
    "folds": _AFTER_FOLDS,
    "gather": _AFTER_FOLDS,
    **{stage: {"report"} for stage in ("measure", "draw", "masks")},
}
"""The stages whose results no longer hold once another has run, in its folder and in those inside it."""
RESULT_NAMES = (
    *(
        "samples.csv",
        "folds.csv",
        "predictions.csv",
        "fold_predictions.csv",
        "metrics.csv",
        "metrics_by_*.csv",
    ),
    *("comparisons.csv", "collapses.csv", "report.html", "masks.html", "methods.txt", "ablation.html"),
    *("models", "heatmaps", "qupath", "instances", "figures", "ablation"),
)
"""What a result folder held before journals listed it, and still holds."""


def set_aside_outdated(
    paths: ResultPaths,
    folders: Collection[Path],
    running: Mapping[Path, list[Path]],
    planned: Collection[Path],
) -> None:
    """Make way for a run, in the study at `paths`, whose result folders are now `folders`.

    `running` has the journal of each job that will run, with its declared outputs, and `planned` the journal
    of every job that the run needs, whether it is up to date or not.
    """
    set_asides: dict[Path, SetAside] = {}

    def move(journal: Path, outputs: Iterable[Path] = ()) -> None:
        folder = _folder_of(journal)
        root = paths.folder if folder.is_relative_to(paths.folder) else folder
        set_asides.setdefault(root, SetAside(root)).move([*recorded(folder, journal), *outputs])
        journal.unlink(missing_ok=True)

    if ours := [journal for journal in running if journal.is_relative_to(paths.folder)]:
        set_asides[paths.folder] = SetAside(paths.folder)
        set_aside_unlisted(paths, set_asides[paths.folder])
        for journal in set(_journals(paths)) - set(planned):
            if _folder_of(journal) not in folders or any(_outdates(job, journal) for job in ours):
                move(journal)
    for journal, outputs in running.items():
        move(journal, outputs)


def set_aside_unlisted(paths: ResultPaths, set_aside: SetAside) -> None:
    """Move the results of version 0.1, which kept no journals."""
    if (requests := paths.work / "requests").is_dir():
        set_aside.move(sorted(path for name in RESULT_NAMES for path in paths.folder.glob(name)))
        discard(requests)


def endangered_inputs(config: Config, studies: Iterable[Study], paths: ResultPaths) -> list[str]:
    """Name the inputs that lie where the study writes a result."""
    cohorts: list[Config | ExternalCohort] = [config, *config.external.values()]
    tables = [
        path for cohort in cohorts for path in (cohort.samples, cohort.clinical and cohort.clinical.path)
    ]
    files = {str(table.expanduser().resolve()) for table in tables if table}
    for sample in (sample for study in studies for sample in study.cohort.samples):
        files.update(str(path) for path in (sample.scan.path, sample.scan.roi, sample.annotation) if path)
    folder = f"{paths.folder.resolve()}/"
    inside = (name.removeprefix(folder) for name in files if name.startswith(folder))
    if taken := sorted(filter(_is_result, inside)):
        return [
            f"The study would replace its own input {quoted(taken)} in {paths.folder}. "
            "Move that out of the results, or choose another `study`."
        ]
    return []


def _is_result(name: str) -> bool:
    parts = name.split("/")
    while parts[0] in ("targets", "external") and len(parts) > 2:
        parts = parts[2:]
    return any(fnmatch(parts[0], pattern) for pattern in RESULT_NAMES)


def _journals(paths: ResultPaths) -> Iterator[Path]:
    anywhere = ResultPaths(Path())
    targets = anywhere, anywhere.target("*")
    for pattern in (*targets, *(target.external("*") for target in targets)):
        yield from paths.folder.glob(str(pattern.journal("*")))


def _folder_of(journal: Path) -> Path:
    return journal.parents[2]


def _outdates(job: Path, other: Path) -> bool:
    stage, other_stage = (journal.stem.partition("-")[0] for journal in (job, other))
    if other_stage == "overview":
        return True
    return _folder_of(other).is_relative_to(_folder_of(job)) and other_stage in OUTDATES.get(stage, ())
