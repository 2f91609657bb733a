"""The one training loop. It fits S splits at once, as a stack of networks that share no state."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.mil.checkpoint import Checkpoint
from bagflow.mil.data import NO_BAG, BagLoader, Batch, Scaler
from bagflow.mil.estimator import Indices, Split
from bagflow.mil.network import Network, Output
from bagflow.mil.settings import Training
from bagflow.mil.stacking import stacked, weights_of
from bagflow.utils.devices import has_bfloat16, to_device

Floats = NDArray[np.float64]
DEFAULTS = Training()


@dataclass(kw_only=True, eq=False, repr=False)
class TrainConfig:
    """How to train. `Training` documents the settings that a config shares, and holds their defaults."""

    epochs: int = DEFAULTS.epochs
    patience: int = DEFAULTS.patience
    min_steps: int = DEFAULTS.min_steps
    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: float = DEFAULTS.learning_rate
    momentum: float = 0.9
    weight_decay: float = DEFAULTS.weight_decay
    balanced: bool = True
    """Whether every class weighs the same in the loss, however few its bags."""
    batch_size: int = DEFAULTS.batch_size
    max_instances: int = DEFAULTS.max_instances
    mixed_precision: bool = False
    """Learn in bfloat16 where the device has it, which pays for wide layers. Predictions are in float32."""
    seed: int = 0


@dataclass(frozen=True)
class Epoch:
    """What the hook sees after each epoch."""

    number: int
    """Counts from 1."""
    splits: range
    """Which of the splits given to `fit_splits` are being trained; the rest is in this order."""
    train_loss: Floats
    val_loss: Floats
    """NaN for a split with no validation bags."""
    predict: Callable[[Sequence[Indices]], list[Floats]]
    """Class probabilities under this epoch's weights, given rows for each split."""


@dataclass(frozen=True)
class StackedModel:
    """A stack of S networks, each with its scaler."""

    network: Network
    scaler: Scaler

    def __call__(self, batch: Batch) -> Output:
        return self.network.run(self.scaler(batch.instances), batch.mask, batch.clusters)

    def outputs(
        self, loader: BagLoader, splits: Sequence[Indices], batch_size: int
    ) -> Iterator[tuple[Batch, Output]]:
        self.network.eval()
        for batch in loader.batches(loader.steps(splits, batch_size)):
            with torch.no_grad():
                output = self(batch)
            yield batch, output

    def probabilities(self, loader: BagLoader, splits: Sequence[Indices], batch_size: int) -> list[Floats]:
        rows, logits = [], []
        for batch, output in self.outputs(loader, splits, batch_size):
            rows.append(batch.rows)
            logits.append(output.logits.view(*batch.rows.shape, -1))
        found = torch.cat(logits, dim=1).double().softmax(-1).cpu().numpy()
        places = ({row: place for place, row in enumerate(order)} for order in np.hstack(rows).tolist())
        return [found[s, [place[row] for row in splits[s]]] for s, place in enumerate(places)]


@dataclass(frozen=True)
class Trained:
    weights: dict[str, Tensor]
    scaler: Scaler
    epoch: int


def optimiser_for(network: Network, config: TrainConfig) -> torch.optim.Optimizer:
    weights, rate, decay = network.parameters(), config.learning_rate, config.weight_decay
    if config.optimiser == "sgd":
        return torch.optim.SGD(weights, rate, config.momentum, weight_decay=decay, fused=True)
    return torch.optim.Adam(weights, rate, (config.momentum, 0.999), weight_decay=decay, fused=True)


class Trainer:
    def __init__(
        self,
        recipe: TrainConfig,
        network: Network,
        loader: BagLoader,
        labels: Indices,
        splits: Sequence[Split],
    ) -> None:
        self.recipe, self.loader, self.labels = recipe, loader, labels
        self.train = [split.train for split in splits]
        self.val = [split.val for split in splits]
        self.model = StackedModel(stacked(network, len(splits)).to(loader.device), loader.scaler(self.train))
        self.optimiser = optimiser_for(self.model.network, recipe)
        self.rng = np.random.default_rng(recipe.seed)

    def fit(
        self, numbers: range, after_epoch: Callable[[Epoch], None], checkpoint: Path | None
    ) -> list[Trained]:
        """Each split's weights at its lowest validation loss or, with no validation bags, at the end."""
        recipe, network, count = self.recipe, self.model.network, len(self.train)
        progress = Checkpoint(checkpoint, network, self.optimiser, self.rng)
        steps = np.ceil([len(rows) / recipe.batch_size for rows in self.train])
        first = np.ceil(recipe.min_steps / steps).clip(1, recipe.epochs)
        lowest, best = np.full(count, np.inf), np.zeros(count, int)
        for epoch in range(1, recipe.epochs + 1):
            if is_new := epoch > len(progress.losses):
                progress.losses.append(np.stack([self._learn(epoch), self._validate()]))
            train_loss, val_loss = progress.losses[epoch - 1]
            if not np.isfinite(train_loss).all():
                raise FloatingPointError("training diverged: lower the learning rate")
            better = (np.isnan(val_loss) | (val_loss < lowest)) & (epoch - best <= recipe.patience)
            better |= epoch <= first
            lowest[better], best[better] = val_loss[better], epoch
            if is_new:
                for split in np.flatnonzero(
                    better & (np.isfinite(val_loss) | (epoch == recipe.epochs))
                ).tolist():
                    progress.best[split] = weights_of(network, split, count)
                progress.save()
            after_epoch(Epoch(epoch, numbers, train_loss, val_loss, self._predict))
            if (epoch - best >= recipe.patience).all():
                break
        mean, deviation = self.model.scaler.mean, self.model.scaler.deviation
        return [
            Trained(progress.best[s], Scaler(mean[[s]], deviation[[s]]), int(best[s])) for s in range(count)
        ]

    def _learn(self, epoch: int) -> Floats:
        recipe = self.recipe
        rate = recipe.learning_rate * float(1 + np.cos(np.pi * (epoch - 1) / recipe.epochs)) / 2
        self.optimiser.param_groups[0]["lr"] = rate
        self.model.network.train()
        mixed = recipe.mixed_precision and has_bfloat16(self.loader.device)
        steps = self.loader.steps(self.train, recipe.batch_size, self.rng)
        shares = self._class_shares(self.train)
        total = torch.zeros(len(self.train), device=self.loader.device)
        for batch in self.loader.batches(steps, recipe.max_instances):
            with torch.autocast(self.loader.device.type, torch.bfloat16, enabled=mixed):
                output = self.model(batch)
            loss = self._loss(batch, output, shares)
            torch.autograd.backward(loss.sum() * len(steps))
            self.optimiser.step()
            self.optimiser.zero_grad()
            total += loss.detach()
        return total.double().cpu().numpy()

    def _validate(self) -> Floats:
        shares = self._class_shares(self.val)
        total = torch.zeros(len(self.val), device=self.loader.device)
        for batch, output in self.model.outputs(self.loader, self.val, self.recipe.batch_size):
            total += self._loss(batch, output, shares)
        return np.where([len(rows) for rows in self.val], total.double().cpu().numpy(), np.nan)

    def _predict(self, splits: Sequence[Indices]) -> list[Floats]:
        return self.model.probabilities(self.loader, splits, self.recipe.batch_size)

    def _class_shares(self, splits: Sequence[Indices]) -> NDArray[np.float32]:
        """(S, C): what one bag of a class counts for in its split's loss. A split's bags add up to 1."""
        counts = np.array(
            [np.bincount(self.labels[rows], minlength=self.labels.max() + 1) for rows in splits]
        )
        if self.recipe.balanced:
            divisor = counts * (counts > 0).sum(axis=1, keepdims=True)
        else:
            divisor = counts.sum(axis=1, keepdims=True) * np.ones_like(counts)
        return np.asarray(1 / divisor.clip(min=1), np.float32)

    def _loss(self, batch: Batch, output: Output, shares: NDArray[np.float32]) -> Tensor:
        """(S,)"""
        real = batch.rows != NO_BAG
        labels = np.where(real, self.labels[batch.rows], 0)
        weights = to_device(
            torch.from_numpy(np.take_along_axis(shares, labels, 1) * real), self.loader.device
        )
        losses = self.model.network.loss(
            output, to_device(torch.from_numpy(labels.ravel()), self.loader.device)
        )
        return (losses.view(weights.shape) * weights).sum(1)
