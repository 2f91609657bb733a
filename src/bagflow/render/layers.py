"""Which scores a task's heatmaps show, and the colours that slides and CT share."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

from bagflow.readers.base import Pixels
from bagflow.tasks import Task

Scores = NDArray[np.float64]
REPRESENTATIVE_COLOUR = (0, 200, 255)


@dataclass(frozen=True)
class Layer:
    """One map: a column of the instances table, whose values run from 0 to 1."""

    column: str
    title: str
    high: str
    """What a value of 1 speaks for."""
    low: str | None = None
    """What a value of 0 speaks for, if the scale diverges around 0.5. Otherwise 0 means no finding."""

    @property
    def colours(self) -> Pixels:
        """The scale as (256, 3) RGB: pale yellow to red, or blue through white to red."""
        return _colours("YlOrRd" if self.low is None else "RdBu_r")

    def colour(self, score: float) -> tuple[int, ...]:
        return tuple(self.colours[round(255 * score)].tolist())

    def strength(self, scores: Scores) -> Scores:
        """Say how much each score stands out, from 0 to 1."""
        return scores if self.low is None else 2 * abs(scores - 0.5)


def layers_of(task: Task) -> list[Layer]:
    """Give one map for each of several findings, and otherwise a single one."""
    if task.n_outputs > 2:
        findings = [name for number, name in enumerate(task.classes) if number != task.negative_index]
        return [Layer(f"p_{name}", f"Probability of {name}", name) for name in findings]
    if task.negative_index is not None:
        return [Layer(task.instance_column, task.instance_title, task.classes[1 - task.negative_index])]
    low, *_, high = task.classes or ("lower", "higher")
    return [Layer(task.instance_column, task.instance_title, high, low)]


@cache
def _colours(name: str) -> Pixels:
    return np.asarray(colormaps[name](np.arange(256), bytes=True)[:, :3])
