"""How a network is trained: the settings, and what their `auto` values come to."""

from dataclasses import dataclass
from math import ceil, cos, pi
from typing import Literal

import torch
from torch import nn

from bagflow.mil.settings import Training

DEFAULTS = Training()
AUTO_EPOCHS = 6
AUTO_BATCH_SIZE, AUTO_STEPS_IN_EPOCH = 16, 8
AUTO_RATE_TIMES_WIDTH = 0.256
WARM_UP = 0.1


@dataclass(kw_only=True, eq=False, repr=False)
class TrainConfig:
    """The settings that all networks share. `Training` describes a config's, and has their defaults."""

    epochs: int | Literal["auto"] = DEFAULTS.epochs
    min_steps: int = DEFAULTS.min_steps
    patience: int | None = DEFAULTS.patience
    learning_rate: float | Literal["auto"] = DEFAULTS.learning_rate
    weight_decay: float = DEFAULTS.weight_decay
    bag_noise: float = DEFAULTS.bag_noise
    dropout: float = DEFAULTS.dropout
    batch_size: int | Literal["auto"] = DEFAULTS.batch_size
    max_instances: int = DEFAULTS.max_instances
    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    momentum: float = 0.9
    schedule: Literal["steps", "epochs"] = "steps"
    """steps: the rate warms up, and changes at every step. epochs: it starts at its peak."""
    balanced: bool = True
    """Whether every class weighs the same in the loss, however few its bags."""
    mixed_precision: bool = True
    """Learn in bfloat16 where the device has it. Predictions are in float32."""
    cache_gb: float = 4.0
    """Host memory for keeping bags between epochs. A GPU lends half of its free memory instead."""


class Schedule:
    """A config's batch size, epochs and rates for this many training bags and a first layer this wide."""

    def __init__(self, config: TrainConfig, bags: int, width: int, sigmoids: bool = False) -> None:
        """Instance heads with `sigmoids` learn each class apart, and so need twice the fewest steps."""
        self.config, size, epochs, rate = config, config.batch_size, config.epochs, config.learning_rate
        self.batch_size = min(AUTO_BATCH_SIZE, ceil(bags / AUTO_STEPS_IN_EPOCH)) if size == "auto" else size
        self.steps_in_epoch = ceil(bags / self.batch_size)
        enough = ceil(config.min_steps * (1 + sigmoids) / self.steps_in_epoch)
        self.epochs = max(AUTO_EPOCHS, enough) if epochs == "auto" else epochs
        self.first_kept = max(1, min(enough, self.epochs)) if config.patience else self.epochs
        self.peak_rate = AUTO_RATE_TIMES_WIDTH / width if rate == "auto" else rate

    def rate(self, epoch: int, step: int) -> float:
        """Return the rate of a step. Epochs count from 1, and their steps from 0."""
        if self.config.schedule == "epochs":
            return self.peak_rate * (1 + cos(pi * (epoch - 1) / self.epochs)) / 2
        done, total = (epoch - 1) * self.steps_in_epoch + step, self.epochs * self.steps_in_epoch
        return self.peak_rate * min(1, (done + 1) / (WARM_UP * total)) * (1 + cos(pi * done / total)) / 2

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        config, weights = self.config, network.parameters()
        if config.optimiser == "sgd":
            return torch.optim.SGD(
                weights, self.peak_rate, config.momentum, 0, config.weight_decay, fused=True
            )
        adam = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
        return adam(weights, self.peak_rate, (config.momentum, 0.999), 1e-8, config.weight_decay, fused=True)
