"""The folds that a study's targets share."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from bagflow.cohort.folds import COLUMNS, shared_folds
from bagflow.cohort.sample import Cohort
from bagflow.cohort.settings import Evaluation
from bagflow.study.paths import ResultPaths
from bagflow.utils.files import digest
from bagflow.utils.settings import Settings

if TYPE_CHECKING:
    import pandas as pd


class Folds(Settings):
    rows: list[tuple[int, int, str, str]]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows, columns=COLUMNS)


class SharedFolds(Settings):
    folds: Folds
    dealt_for: list[str]
    """A digest of each target's outcomes, and of the settings."""


def assign_shared_folds(
    targets: Mapping[str, Cohort], evaluation: Evaluation, paths: ResultPaths
) -> SharedFolds:
    """Keep the last run's folds while any of its targets is unchanged, so that it is not trained again."""
    settings = evaluation.model_dump(mode="json", include={"seed", "folds", "hold_out"})
    outcomes = ([(s.patient_id, s.label, s.time, s.event) for s in c.samples] for c in targets.values())
    dealt_for, previous = sorted(digest(settings, of_target) for of_target in outcomes), None
    with suppress(FileNotFoundError, ValueError):
        last = SharedFolds.load(paths.shared_folds)
        previous = last.folds.table if set(last.dealt_for) & set(dealt_for) else None
    rows = shared_folds(targets, evaluation, previous).to_numpy().tolist()
    return SharedFolds(folds=Folds(rows=rows), dealt_for=dealt_for)
