"""A linear model of one row a bag, for any task, with its L2 penalty chosen on the inner folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.mil.calibration import InnerScores
from bagflow.mil.cross_fitting import CrossFitted, Floats
from bagflow.mil.data import CONSTANT_BELOW, LARGEST_Z, loss_shares
from bagflow.mil.estimator import Split
from bagflow.tasks import Task

PENALTIES = np.logspace(-3, 3, 13)
"""On half the squared weights, beside the mean loss."""
TYPICAL_CURVATURE = 0.25
MAX_ITERATIONS = 60


@dataclass(kw_only=True, eq=False, repr=False)
class RidgeModel(CrossFitted):
    """Logistic, linear, ordinal or proportional-hazards regression, as the task's loss has it.

    The mean of linear members is linear, so only that is kept.
    """

    penalty: float | None = None
    """By default, the one with the lowest loss on the inner folds."""
    balanced: bool = True

    def learn_rows(self, table: Floats, y: NDArray[Any], splits: Sequence[Split]) -> InnerScores:
        """Do as `learn`, given a table of (bags, columns)."""
        if self.penalty is None and not self.validation:
            raise ValueError("with validation=0 nothing can choose the penalty; give `penalty`")
        self.mean_, deviation = table.mean(0), table.std(0)
        self.deviation_ = np.where(deviation > CONSTANT_BELOW, deviation, 1)
        rows = torch.from_numpy(self._standardised(table))
        penalties = PENALTIES if self.penalty is None else np.array([self.penalty])
        groups = self.task_.balance(y) * self.balanced
        shares = torch.from_numpy(loss_shares(groups, [split.train for split in splits]))
        targets = torch.from_numpy(self.task_.targets(y))
        weights, biases = _solve(self.task_, rows, targets, shares, torch.from_numpy(penalties))

        scores = torch.tensordot(rows, weights, 1) + biases  # (bags, members, penalties, outputs)
        inner = InnerScores.of(scores.transpose(0, 1).numpy(), splits)
        losses = _losses(self.task_, torch.from_numpy(inner.out_of_fold), targets).numpy()
        best = int((loss_shares(groups, [np.arange(len(y))]) @ losses).argmin())
        self.penalty_ = float(penalties[best])
        self.weight_, self.bias_ = weights[:, :, best].mean(1).numpy(), biases[:, best].mean(0).numpy()
        return InnerScores.of(inner.scores[:, :, best], splits)

    def score_rows(self, table: NDArray[Any]) -> Floats:
        return np.asarray(self._standardised(table) @ self.weight_ + self.bias_)

    def state(self) -> dict[str, Tensor]:
        arrays = {
            "mean": self.mean_,
            "deviation": self.deviation_,
            "weight": self.weight_,
            "bias": self.bias_,
        }
        return {name: torch.tensor(array).contiguous() for name, array in arrays.items()}

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"penalty": self.penalty_}

    def restore(self, state: dict[str, Tensor], described: dict[str, Any], task: Task) -> Self:
        arrays = (state[name].numpy() for name in ("mean", "deviation", "weight", "bias"))
        self.mean_, self.deviation_, self.weight_, self.bias_ = arrays
        self.penalty_ = described["penalty"]
        return super().restore(state, described, task)

    def _standardised(self, table: NDArray[Any]) -> Floats:
        return np.asarray(((table - self.mean_) / self.deviation_).clip(-LARGEST_Z, LARGEST_Z))


def _solve(
    task: Task, rows: Tensor, targets: Tensor, shares: Tensor, penalties: Tensor
) -> tuple[Tensor, Tensor]:
    """Fit S splits under P penalties at once: weights of (columns, S, P, K), and biases of (S, P, K).

    On the principal axes, each scaled by its curvature, all these problems are about equally easy.
    """
    left, singular, right = torch.linalg.svd(rows, full_matrices=False)
    curvature = TYPICAL_CURVATURE * singular[:, None].square() / len(rows) + penalties
    scale, components = curvature.rsqrt()[:, None, :, None], left * singular
    shape = (len(shares), len(penalties), task.n_outputs)
    free, biases = (rows.new_zeros(size).requires_grad_() for size in ((len(singular), *shape), shape))
    optimiser = torch.optim.LBFGS(
        [free, biases], max_iter=MAX_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def cost() -> Any:
        optimiser.zero_grad()
        weights = free * scale
        losses = _losses(task, torch.tensordot(components, weights, 1) + biases, targets)
        total = (losses * shares.T[:, :, None]).sum() + (weights.square() * penalties[:, None]).sum() / 2
        torch.autograd.backward(total)
        return total.detach()

    optimiser.step(cost)  # type: ignore[no-untyped-call]
    return torch.tensordot(right.T, free.detach() * scale, 1), biases.detach()


def _losses(task: Task, scores: Tensor, targets: Tensor) -> Tensor:
    """Apply the loss to (bags, ..., K) scores."""
    flat = scores.flatten(0, -2)
    return task.loss(flat, targets.repeat_interleave(len(flat) // len(targets), 0)).view(scores.shape[:-1])
