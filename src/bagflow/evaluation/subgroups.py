"""Metrics within each level of a characteristic, and how far each level is from the largest."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from bagflow.evaluation.bootstrap import HeldOut, interval, over_repeats
from bagflow.evaluation.characteristics import MISSING, in_reading_order
from bagflow.evaluation.held_out import SCORED
from bagflow.evaluation.summary import COLUMNS, Summary, by_model
from bagflow.tasks import Task

MIN_EVENTS = 10
"""A level with fewer is marked. For a task without events, this counts patients."""
KEYS = ["model", "subgroup", "level", "bags", "patients", "events", "few"]
DIFFERENCE = ["reference", "difference", "difference_ci_low", "difference_ci_high"]


def by_subgroup(
    predictions: pd.DataFrame, subgroups: pd.DataFrame, task: Task, patient_of: Mapping[str, str], seed: int
) -> pd.DataFrame:
    """Tabulate KEYS, the metrics and DIFFERENCE. `subgroups` has a row for each bag, under its id."""
    metrics = [name for name in SCORED[task.kind].subgroup_metrics if name in task.metrics]
    parts = []
    for name, column in subgroups.items():
        levels = predictions["bag_id"].map(column.fillna(MISSING).astype(str))
        held_out = {
            str(level): HeldOut(rows, task, patient_of) for level, rows in predictions.groupby(levels)
        }
        parts += [table.assign(subgroup=str(name)) for table in _levels(held_out, metrics, seed)]
    return by_model(parts).reindex(columns=[*KEYS, *COLUMNS, *DIFFERENCE])


def _levels(held_out: dict[str, HeldOut], metrics: list[str], seed: int) -> Iterator[pd.DataFrame]:
    known = in_reading_order(held_out.keys() - {MISSING})
    largest = max(known, key=lambda level: held_out[level].patients, default=MISSING)
    reference = Summary(held_out[largest], metrics, seed)
    for level in known + [MISSING] * (MISSING in held_out):
        group = held_out[level]
        summary = reference if level == largest else Summary(group, metrics, seed)
        table = summary.table().assign(
            level=level, bags=group.bags, patients=group.patients, reference=largest
        )
        table["events"] = pd.array([group.events] * len(table), "Int64")
        table["few"] = (group.patients if group.events is None else group.events) < MIN_EVENTS
        if level != largest:
            difference = over_repeats(summary.values) - over_repeats(reference.values)
            # Both levels drew from one seed, so the order of one is reversed to make them independent.
            low, high = interval(
                difference, over_repeats(summary.draws) - over_repeats(reference.draws)[..., ::-1]
            )
            table[DIFFERENCE[1:]] = np.c_[difference.ravel(), low.ravel(), high.ravel()]
        yield table
