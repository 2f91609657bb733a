"""The one training loop. It fits S splits at once, as a stack of networks that share no state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.mil.checkpoint import Checkpoint
from bagflow.mil.data import NO_BAG, BagLoader, Batch, loss_shares
from bagflow.mil.estimator import Indices, Split
from bagflow.mil.network import Network, Output
from bagflow.mil.recipe import Schedule
from bagflow.mil.stacking import StackedModel, stacked, weights_of
from bagflow.utils.devices import has_bfloat16, to_device

Floats = NDArray[np.float64]
SCORED_AT_ONCE = 16


@dataclass(frozen=True)
class Epoch:
    """What the hook sees after each epoch."""

    number: int
    """Counts from 1."""
    splits: range
    """Which of the splits are being trained; the rest is in this order."""
    train_loss: Floats
    val_loss: Floats
    """NaN for a split with no validation bags."""
    scores: Callable[[Sequence[Indices]], list[Floats]]
    """The outputs under this epoch's weights, given rows for each split."""


@dataclass(frozen=True)
class Trained:
    state: dict[str, Tensor]
    """The weights and the scaler."""
    epoch: int
    losses: Floats
    """(epochs, 2): on the training and on the validation bags."""


class Trainer:
    """`targets` holds what the task's loss takes for each bag, and each of `groups` weighs the same in it."""

    def __init__(
        self,
        schedule: Schedule,
        networks: Sequence[Network],
        loader: BagLoader,
        targets: NDArray[Any],
        groups: Indices,
        splits: Sequence[Split],
        seed: int,
    ) -> None:
        self.schedule, self.config = schedule, schedule.config
        self.loader, self.targets, self.groups = loader, targets, groups
        self.train = [split.train for split in splits]
        self.val = [split.val for split in splits]
        self.model = StackedModel(stacked(networks).to(loader.device), loader.scaler(self.train))
        self.optimiser = schedule.optimiser(self.model.network)
        self.rng = np.random.default_rng(seed)

    def fit(
        self, numbers: range, after_epoch: Callable[[Epoch], None], checkpoint: Path | None
    ) -> list[Trained]:
        """Return each split's last weights or, given patience, those of its lowest validation loss."""
        schedule, network, count = self.schedule, self.model.network, len(self.train)
        progress = Checkpoint(checkpoint, network, self.optimiser, self.rng)
        patience = self.config.patience or schedule.epochs
        lowest, best = np.full(count, np.inf), np.zeros(count, int)
        for epoch in range(1, schedule.epochs + 1):
            if is_new := epoch > len(progress.losses):
                progress.losses.append(np.stack([self._learn(epoch), self._validate()]))
            train_loss, val_loss = progress.losses[epoch - 1]
            if not np.isfinite(train_loss).all():
                raise FloatingPointError("training diverged: lower the learning rate")
            better = (np.isnan(val_loss) | (val_loss < lowest)) & (epoch - best <= patience)
            better |= epoch <= schedule.first_kept
            lowest[better], best[better] = val_loss[better], epoch
            if is_new:
                for split in np.flatnonzero(better & (epoch >= schedule.first_kept)).tolist():
                    progress.best[split] = weights_of(network, split, count)
                progress.save()
            after_epoch(Epoch(epoch, numbers, train_loss, val_loss, self._scores))
            if (epoch - best >= patience).all():
                break
        scaler, losses = vars(self.model.scaler), np.stack(progress.losses)
        return [
            Trained(
                progress.best[s] | {name: scaler[name][[s]] for name in scaler}, int(best[s]), losses[..., s]
            )
            for s in range(count)
        ]

    def _learn(self, epoch: int) -> Floats:
        config, loader = self.config, self.loader
        self.model.network.train()
        steps = loader.steps(self.train, self.schedule.batch_size, self.rng)
        in_parts = [loader.parts(step, config.max_instances) for step in steps]
        batches = loader.batches([part for parts in in_parts for part in parts], config.max_instances)
        shares, total = (
            loss_shares(self.groups, self.train),
            torch.zeros(len(self.train), device=loader.device),
        )
        for step, parts in enumerate(in_parts):
            for _, batch in zip(parts, batches, strict=False):
                with self._precision():
                    output = self.model(batch, config.bag_noise)
                loss = self._loss(batch, output, shares)
                torch.autograd.backward(loss.sum() * len(steps))
                total += loss.detach()
            self.optimiser.param_groups[0]["lr"] = self.schedule.rate(epoch, step)
            self.optimiser.step()
            self.optimiser.zero_grad()
        return total.double().cpu().numpy()

    def _validate(self) -> Floats:
        shares, total = (
            loss_shares(self.groups, self.val),
            torch.zeros(len(self.val), device=self.loader.device),
        )
        with self._precision():
            for batch, output in self.model.outputs(self.loader, self.val, SCORED_AT_ONCE):
                total += self._loss(batch, output, shares)
        return np.where([len(rows) for rows in self.val], total.double().cpu().numpy(), np.nan)

    def _precision(self) -> torch.autocast:
        device = self.loader.device
        return torch.autocast(
            device.type, torch.bfloat16, self.config.mixed_precision and has_bfloat16(device)
        )

    def _scores(self, splits: Sequence[Indices]) -> list[Floats]:
        return self.model.scores(self.loader, splits, SCORED_AT_ONCE)

    def _loss(self, batch: Batch, output: Output, shares: NDArray[np.float32]) -> Tensor:
        """Return each split's loss, (S,)."""
        real, device = batch.rows != NO_BAG, self.loader.device
        rows = np.where(real, batch.rows, batch.rows.max())
        weights = to_device(torch.from_numpy(np.take_along_axis(shares, rows, 1) * real), device)
        losses = self.model.network.loss(
            output, to_device(torch.from_numpy(self.targets[rows.ravel()]), device)
        )
        return (losses.view(weights.shape) * weights).sum(1)
