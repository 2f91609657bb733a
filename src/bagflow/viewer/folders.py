"""The result folders that the viewer can show, and the cases of each."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from bagflow.errors import InputError
from bagflow.evaluation.results import read_predictions
from bagflow.evaluation.tables import model_info
from bagflow.render.report.cases import ordered_cases
from bagflow.render.results import Results
from bagflow.study.finished import finished_study
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import read_csv


@dataclass(frozen=True)
class ResultFolder:
    """A study, a target, an external cohort or a prediction. Its files are read when they are first used."""

    paths: ResultPaths
    target: str = ""
    cohort: str = ""
    """The name of the external cohort, if it is one."""

    @cached_property
    def study(self) -> Study:
        with _damage_in(self.paths.folder):
            return finished_study(self.paths.folder)

    @cached_property
    def models(self) -> list[str]:
        """The models that have predictions, with the report's leading one first."""
        found = _predicting_models(self.paths)
        tables = filter(Path.is_file, map(self.paths.table, ("metrics", "predictions")))
        with _damage_in(self.paths.folder):  # a cohort with no outcomes has no metrics
            named = (read_csv(table, ["model"]).get("model", []) for table in tables)
            order: list[str] = next((list(names) for names in named if len(names)), [])
        return [name for name in dict.fromkeys(order) if name in found] or found

    def overlay_model(self, model: str) -> str | None:
        """Name the model whose tiles stand for this one: itself, or the image part of a joint model."""
        candidates = (model, *model_info(model).parts[:1])
        scoring = (name for name in candidates if model_info(name).has_instances)
        return next((name for name in scoring if self.paths.instances(name).is_file()), None)

    def revision(self, model: str) -> int:
        """Give a number that changes when a run replaces a model's predictions."""
        path = self.paths.predictions(model)
        return path.stat().st_mtime_ns if path.is_file() else 0

    def cases(self, model: str) -> pd.DataFrame:
        """Give one model's predictions in the report's order: untrusted, wrong and unsure ones first."""
        with _damage_in(self.paths.folder):
            rows = read_predictions(self.paths, [model])
        threshold = rows["threshold"].iloc[0] if "threshold" in rows else None
        results = Results(self.study, self.paths, [model], rows, {})
        return ordered_cases(results, 0.5 if pd.isna(threshold) else threshold)


def find_results(folder: Path) -> list[ResultFolder]:
    """List a folder's own results, then those of its targets. External cohorts follow their study."""
    top = ResultPaths(folder)
    studies = [ResultFolder(top)]
    studies += [ResultFolder(ResultPaths(path), path.name) for path in _siblings(top.target("*"))]
    found = []
    for study in studies:
        cohorts = _siblings(study.paths.external("*"))
        found += [study, *(ResultFolder(ResultPaths(path), study.target, path.name) for path in cohorts)]
    if found := [each for each in found if each.paths.study.is_file() and _predicting_models(each.paths)]:
        return found
    if top.study.is_file():
        raise InputError(f"{folder} has no predictions to show. Run it again, and let it finish.")
    raise InputError(f"{folder} holds no results. Give results/<study>, or the --out of a prediction.")


@contextmanager
def _damage_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{error.filename} may not be read. Change its permissions.") from error
    except (ValueError, KeyError) as error:
        raise InputError(f"The results in {folder} are damaged or incomplete. Run it again.") from error


def _siblings(pattern: ResultPaths) -> list[Path]:
    return sorted(pattern.folder.parent.glob(pattern.folder.name))


def _predicting_models(paths: ResultPaths) -> list[str]:
    pattern = paths.predictions("*")
    return sorted(path.stem for path in pattern.parent.glob(pattern.name))
