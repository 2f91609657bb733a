"""From held-out predictions to metrics with intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bagflow.evaluation.bootstrap import DRAWS, HeldOut, interval, over_repeats
from bagflow.evaluation.held_out import SCORED
from bagflow.evaluation.metrics import METRICS
from bagflow.evaluation.weighted import Floats
from bagflow.tasks import Task

COLUMNS = ["metric", "value", "ci_low", "ci_high"]


class Summary:
    """Metrics and their bootstrap draws, from which several tables can be made without drawing again.

    `values` is (models, repeats, metrics), and `draws` has a last axis of DRAWS besides. The metrics in
    `undrawn` get no interval.
    """

    def __init__(
        self, held_out: HeldOut, metrics: Sequence[str], seed: int, undrawn: Sequence[str] = ()
    ) -> None:
        self.held_out, self.metrics = held_out, list(metrics)
        self.values = held_out.values(metrics)
        self.draws = np.full((*self.values.shape, DRAWS), np.nan)
        drawn = [
            k
            for k, name in enumerate(metrics)
            if METRICS[name].has_interval and name not in undrawn and not np.isnan(self.values[..., k]).all()
        ]
        self.draws[:, :, drawn] = held_out.draws([metrics[k] for k in drawn], seed)
        self.draws[np.isnan(self.values)] = np.nan  # the prior alone defines nothing

    def table(self) -> pd.DataFrame:
        """Tabulate `model` and COLUMNS, pooled over the folds of a repeat and then averaged over repeats."""
        return self._tabulated(
            over_repeats(self.values), over_repeats(self.draws), model=self.held_out.models
        )

    def by_repeat(self) -> pd.DataFrame:
        """Tabulate `model, repeat, bags` and COLUMNS."""
        held_out = self.held_out
        table = self._tabulated(self.values, self.draws, model=held_out.models, repeat=held_out.repeats)
        table.insert(
            2, "bags", table["repeat"].map(dict(zip(held_out.repeats, held_out.bags_by_repeat, strict=True)))
        )
        return table

    def _tabulated(self, values: Floats, draws: Floats, **keys: Sequence[object]) -> pd.DataFrame:
        rows = pd.MultiIndex.from_product([*keys.values(), self.metrics], names=[*keys, "metric"])
        low, high = interval(values, draws)
        return rows.to_frame(index=False).assign(
            value=values.ravel(), ci_low=low.ravel(), ci_high=high.ravel()
        )


def summarise(
    predictions: pd.DataFrame, task: Task, patient_of: Mapping[str, str], seed: int
) -> pd.DataFrame:
    """Tabulate COLUMNS for one model. The interval resamples patients, the same ones in every repeat."""
    return Summary(HeldOut(predictions, task, patient_of), task.metrics, seed).table()[COLUMNS]


def summarise_by(
    keys: list[str], predictions: pd.DataFrame, task: Task, patient_of: Mapping[str, str], seed: int
) -> pd.DataFrame:
    """Summarise within each group of `keys`, with its number of `bags`. A blank key is in no group."""
    within, parts = [key for key in keys if key != "model"], []
    for group, rows in predictions.groupby(within, sort=False) if within else [((), predictions)]:
        held_out = HeldOut(rows, task, patient_of)
        table = Summary(held_out, task.metrics, seed, SCORED[task.kind].slow_metrics).table()
        parts.append(table.assign(**dict(zip(within, group, strict=True)), bags=held_out.bags))
    return by_model(parts).reindex(columns=[*keys, "bags", *COLUMNS])


def by_model(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of the same models, so that each model's rows stand together and the first still leads."""
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts, ignore_index=True)
    return table.take(pd.factorize(table["model"])[0].argsort(kind="stable")).reset_index(drop=True)
