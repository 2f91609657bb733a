"""The model of a patient's covariates alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from bagflow.cohort.labels import label_key
from bagflow.errors import InputError
from bagflow.mil.bag import AnyBags, Bag, as_bag
from bagflow.mil.calibration import InnerScores
from bagflow.mil.cross_fitting import Floats
from bagflow.mil.estimator import Split
from bagflow.mil.explanation import Explanation
from bagflow.mil.ridge import RidgeModel
from bagflow.mil.settings import MIN_IN_CATEGORY
from bagflow.tasks import Task
from bagflow.utils.settings import Settings

Value = str | float | None


class Covariate(Settings):
    """How one covariate becomes columns. The last column says whether it is unknown."""

    name: str
    mean: float | None = None
    """Of a number. It stands in where the number is unknown."""
    categories: dict[str, float] = {}  # noqa: RUF012  pydantic copies defaults.
    """Each category's share of the training bags, which stands in where the category is unknown or new."""

    @classmethod
    def of(cls, name: str, values: Sequence[Value]) -> Self:
        known = [value for value in values if _is_known(value)]
        if known and not any(isinstance(value, str) for value in known):
            return cls(name=name, mean=float(np.mean(np.array(known, float))))
        counts = Counter(label_key(str(value)) for value in known)
        common = sorted(key for key, count in counts.items() if count >= MIN_IN_CATEGORY)
        return cls(name=name, categories={key: counts[key] / len(known) for key in common})

    def columns(self, clinical: Mapping[str, Value]) -> list[float]:
        if self.name not in clinical:
            raise InputError(f"The model needs the covariate `{self.name}`. Add that column.")
        value = clinical[self.name]
        if self.mean is None:
            if self.is_new(value) or not _is_known(value):
                return [*self.categories.values(), not _is_known(value)]
            return [*(float(key == label_key(str(value))) for key in self.categories), 0]
        try:
            return [float(value), 0] if value is not None and _is_known(value) else [self.mean, 1]
        except ValueError as error:
            raise InputError(f"The model learnt `{self.name}` as a number, but `{value}` is none.") from error

    def is_new(self, value: Value) -> bool:
        """Tell whether this is a category that the model did not learn."""
        return self.mean is None and _is_known(value) and label_key(str(value)) not in self.categories


def _is_known(value: Value) -> bool:
    return value is not None and value == value  # pandas marks a missing value with NaN


@dataclass(kw_only=True, eq=False, repr=False)
class Clinical(RidgeModel):
    """Ridge regression, of the task's kind, on each `Bag`'s `clinical` values. It reads no features."""

    def learn(
        self, bags: AnyBags, y: NDArray[Any], splits: Sequence[Split], checkpoints: Path | None
    ) -> InnerScores:
        rows = [as_bag(bag).clinical for bag in bags]
        if not rows[0]:
            raise ValueError("a clinical model needs each bag as a Bag with `clinical` values")
        self.covariates_ = [Covariate.of(name, [row.get(name) for row in rows]) for name in rows[0]]
        return self.learn_rows(self._table(bags), y, splits)

    def scores(self, bags: AnyBags) -> Floats:
        return self.score_rows(self._table(bags))

    def explain_scores(self, bag: Bag) -> Explanation:
        return Explanation.without_instances(self.scores([bag])[0])

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"covariates": [covariate.model_dump() for covariate in self.covariates_]}

    def restore(self, state: dict[str, Tensor], described: dict[str, Any], task: Task) -> Self:
        self.covariates_ = [Covariate.model_validate(covariate) for covariate in described["covariates"]]
        return super().restore(state, described, task)

    def _table(self, bags: AnyBags) -> Floats:
        rows = (as_bag(bag).clinical for bag in bags)
        return np.array([[x for c in self.covariates_ for x in c.columns(row)] for row in rows], np.float64)
