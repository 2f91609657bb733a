"""A result folder, loaded: all that its figures and pages are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import pandas as pd

from bagflow.cohort.sample import Sample
from bagflow.evaluation.held_out import SCORED, held_out_predictions
from bagflow.evaluation.results import read_predictions, read_tables
from bagflow.evaluation.tables import Tables, model_info
from bagflow.render.outcomes import Outcomes, outcomes_of
from bagflow.render.wording import Nouns, Row
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.tasks import Task
from bagflow.utils.wording import counted

INTERNAL = "Internal (held out)"


@dataclass(frozen=True)
class Results:
    """A study, a target, an external cohort or a prediction. The first of `models` leads."""

    study: Study
    paths: ResultPaths
    models: Sequence[str]
    predictions: pd.DataFrame
    tables: Tables
    target: str | None = None
    """The name of what is predicted, in a study that has `targets`."""
    cohorts: Mapping[str, "Results"] = field(default_factory=dict)
    """The internal result and the external ones that are set side by side, if there are any."""

    @classmethod
    def load(cls, study: Study, models: Sequence[str], paths: ResultPaths, target: str | None = None) -> Self:
        return cls(study, paths, models, read_predictions(paths, models), read_tables(paths.folder), target)

    @property
    def task(self) -> Task:
        return self.study.cohort.task

    @property
    def lead(self) -> str:
        return self.models[0]

    @property
    def metric(self) -> str:
        return self.task.metrics[0]

    @property
    def key_metrics(self) -> list[str]:
        """The few metrics by which folds, sites, subgroups and cohorts are compared."""
        return [name for name in SCORED[self.task.kind].subgroup_metrics if name in self.task.metrics]

    @property
    def baseline(self) -> str | None:
        return next((name for name in self.models if model_info(name).is_baseline), None)

    @property
    def heatmap_model(self) -> str | None:
        return next((name for name in self.models if model_info(name).has_instances), None)

    @property
    def trained_here(self) -> bool:
        return "fold" in self.predictions

    @property
    def repeats(self) -> int:
        return int(self.predictions["repeat"].nunique())

    @property
    def folds(self) -> int:
        return int(self.measured["fold"].nunique())

    @property
    def external(self) -> dict[str, "Results"]:
        return {name: cohort for name, cohort in self.cohorts.items() if name != INTERNAL}

    @property
    def bags(self) -> dict[str, list[Sample]]:
        """The samples behind each prediction. A study leaves out those that have no outcome."""
        return self.study.bags if self.trained_here else self.study.every_bag

    @property
    def outcomes(self) -> Outcomes:
        return outcomes_of(self.task)

    @cached_property
    def nouns(self) -> Nouns:
        return Nouns.of(self.study)

    @cached_property
    def measured(self) -> pd.DataFrame:
        """The predictions that the metrics are of."""
        return held_out_predictions(self.predictions, self.study)

    @cached_property
    def tested(self) -> pd.DataFrame:
        """The leading model's measured predictions in the first repeat, where each case counts once."""
        return self.measured[(self.measured["model"] == self.lead) & (self.measured["repeat"] == 0)]

    @property
    def size(self) -> str:
        """Who was tested, as in "24 patients (12 normal, 12 tumour)"."""
        bags, patients = len(self.tested), self.tested["bag_id"].map(self.study.patient_of).nunique()
        whose = f" of {counted(patients, 'patient')}" * (patients != bags)
        return f"{counted(bags, self.nouns.case)}{whose} ({self.outcomes.counts(self.tested)})"

    def table(self, name: str, model: str | None = None) -> pd.DataFrame:
        """Give one model's rows of a table, by default the leading model's."""
        table = self.tables[name]
        return table[table["model"] == (model or self.lead)] if len(table) else table

    def estimates(self, model: str | None = None) -> dict[str, Row]:
        """Give one model's rows of metrics.csv, by metric."""
        return by_metric(self.table("metrics", model))


def by_metric(table: pd.DataFrame) -> dict[str, Row]:
    return {row["metric"]: row for row in table.to_dict("records")}
