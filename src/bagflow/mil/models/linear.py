"""A linear model of the bag's mean: the baseline that every other model has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from bagflow.mil.bag import AnyBags, Bag, as_bag
from bagflow.mil.calibration import InnerScores
from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.cross_fitting import Floats
from bagflow.mil.estimator import Split
from bagflow.mil.explanation import Explanation
from bagflow.mil.network import Network
from bagflow.mil.ridge import RidgeModel

ROWS_AT_ONCE = 4096


@dataclass(kw_only=True, eq=False, repr=False)
class Linear(RidgeModel):
    """Ridge regression, of the task's kind, on the standardised mean of a bag's features."""

    def learn(
        self, bags: AnyBags, y: NDArray[Any], splits: Sequence[Split], checkpoints: Path | None
    ) -> InnerScores:
        return self.learn_rows(_means(bags), y, splits)

    def scores(self, bags: AnyBags) -> Floats:
        return self.score_rows(_means(bags))

    def explain_scores(self, bag: Bag) -> Explanation:
        """Score each instance as if it were a bag of its own."""
        features = bag.instances()
        parts = np.split(features, range(ROWS_AT_ONCE, len(features), ROWS_AT_ONCE))
        logits = torch.from_numpy(np.concatenate([self.score_rows(part) for part in parts]))
        head = Network(self.task_.negative_index)
        head.task, count = self.task_, len(features)
        return Explanation(
            self.scores([features])[0],
            head.instance_probabilities(logits).numpy(),
            head.heatmap(logits).numpy(),
            np.full(count, 1 / count, np.float32),
            np.ones(count, bool),
            np.zeros(count, np.int16),
        )


def _means(bags: AnyBags) -> Floats:
    means = np.array([as_bag(bag).instances(row).mean(0, dtype=np.float64) for row, bag in enumerate(bags)])
    if bad := np.flatnonzero(~np.isfinite(means).all(1)).tolist():
        raise ValueError(f"bag {bad[0]} holds values that are not finite")
    return means


INFO = ModelInfo(
    title="Linear",
    method="Linear, the baseline, is a ridge-penalised model of the mean of the features.",
    is_baseline=True,
    learns_attention=False,
)
MODEL = Linear
