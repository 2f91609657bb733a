"""How often the 95% intervals cover the truth, and how often the tests find what is not there.

python -m benchmarks.intervals [COHORTS]
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from bagflow.evaluation.comparison import compare
from bagflow.evaluation.held_out import SCORED
from bagflow.evaluation.summary import summarise
from bagflow.tasks import Survival, Task
from tests.evaluation.null_cohorts import TASKS, draw_outcomes, false_findings
from tests.evaluation.predictors import TWO, binormal, patients, table

POPULATION = 500_000
SIZES = (60, 200)


@dataclass(frozen=True)
class Setting:
    patients: int
    prevalence: float
    auroc: float
    slides_each: int = 1
    unseen: float = 0
    """The share of positive patients who look normal to the predictor, as with a missed micrometastasis."""

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The labels, and the probabilities of two equally good predictors."""
        while (truth := rng.random(count) < self.prevalence).sum() < 2:  # a study needs more to run
            pass
        seen = np.repeat(truth & (rng.random(count) >= self.unseen), self.slides_each)
        first, second = (binormal(rng, seen, self.auroc, self.slides_each) for _ in range(2))
        return np.repeat(truth, self.slides_each).astype(int), first, second


SETTINGS = (
    Setting(48, 0.5, 0.75),
    Setting(48, 0.5, 0.95),
    Setting(48, 0.5, 0.99),
    Setting(48, 0.5, 0.999, unseen=0.1),
    Setting(40, 0.5, 0.85, slides_each=3),
    Setting(100, 0.15, 0.85),
    Setting(60, 0.1, 0.85),
    Setting(200, 0.4, 0.9),
)


def true_values(population: pd.DataFrame, task: Task) -> pd.Series:
    return pd.Series(SCORED[task.kind](population, task).measure(task.metrics)[:, 0], task.metrics)


def covered(summary: pd.DataFrame, true: pd.Series) -> pd.Series:
    """1 or 0 for each metric, and NaN for one with no interval in this cohort."""
    found = summary.set_index("metric")
    return ((found["ci_low"] <= true) & (true <= found["ci_high"])).astype(float).mask(found["ci_low"].isna())


def coverage(setting: Setting, cohorts: int) -> pd.Series:
    rng = np.random.default_rng(2024)
    true, rows = true_values(table(*setting.draw(rng, POPULATION)[:2]), TWO), []
    for seed in range(cohorts):
        truth, first, second = setting.draw(rng, setting.patients)
        ours, rival = table(truth, first), table(truth, second, model="rival")
        basis = TWO, patients(ours, setting.slides_each), seed
        rows.append(covered(summarise(ours, *basis), true))
        rows[-1]["false_difference"] = float(compare(pd.concat([ours, rival]), "m", *basis)["p"][0] < 0.05)
    return pd.DataFrame(rows).mean().dropna()


def coverage_of_task(task: Task, count: int, cohorts: int) -> pd.Series:
    rng = np.random.default_rng(2024)

    def draw(count: int) -> pd.DataFrame:
        signal = rng.normal(size=count)
        return draw_outcomes(task.kind, rng, signal)[1]((signal + rng.normal(size=count)) / 2)

    true, drawn = true_values(draw(POPULATION), task), (draw(count) for _ in range(cohorts))
    rows = (covered(summarise(ours, task, patients(ours), seed), true) for seed, ours in enumerate(drawn))
    return pd.DataFrame(rows).mean().dropna()


def show(title: object, shares: pd.Series) -> None:
    print(title, *(f"{name} {share:.1%}" for name, share in shares.items()), sep="\n  ", flush=True)


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 400
    for kind, count, trained in product(TASKS, SIZES, (False, True)):
        title = f"False findings: {kind}, {count} patients, {'cross-validated' if trained else 'fixed'}"
        show(title, false_findings(kind, cohorts, count, trained))
    for task, count in product(
        (TASKS["ordinal"], TASKS["regression"], Survival(unit="years", horizon=0.7)), SIZES
    ):
        show(f"Coverage: {task.kind}, {count} patients", coverage_of_task(task, count, cohorts))
    for setting in SETTINGS:
        show(setting, coverage(setting, cohorts))
