"""A network and the trainer, behind the estimator interface."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from torch import Tensor, nn

from bagflow.mil.bag import AnyBags, Bag, as_bag
from bagflow.mil.calibration import InnerScores
from bagflow.mil.cross_fitting import CrossFitted, Floats, state_with_prefix
from bagflow.mil.data import INSTANCES_AT_ONCE, BagLoader, Scaler
from bagflow.mil.estimator import Split
from bagflow.mil.explanation import Explanation, of_members
from bagflow.mil.network import Network, Output
from bagflow.mil.recipe import Schedule, TrainConfig
from bagflow.mil.stacking import StackedModel, can_stack
from bagflow.mil.trainer import SCORED_AT_ONCE, Epoch, Trained, Trainer
from bagflow.tasks import Task
from bagflow.utils.devices import choose_device

DEFAULT_WIDTH = 512
STACKED_UP_TO = 2048
"""Members explain a bag of up to this many instances as one stack, and a larger one in turn."""


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralClassifier(TrainConfig, CrossFitted):
    """A model is a subclass that provides `build`. Its fields, and those of its bases, are its settings.

    Despite the name, it takes any task. See `CrossFitted` for the estimator's methods.
    """

    widths: tuple[int, ...] = (DEFAULT_WIDTH,)
    """The dense layers that every instance passes through."""
    initial_gain: float = 0.3
    """Scales Glorot's weights. At 1, chance decides which instances a wide network first attends to, and
    it may never leave them."""
    splits_at_once: int = 5
    """How many members train as one batch. Large bags leave room for fewer."""

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        """Make the network. It has `classes` outputs, which is 1 for a grade, a value or a risk."""
        raise NotImplementedError

    def learn(
        self, bags: AnyBags, y: NDArray[Any], splits: Sequence[Split], checkpoints: Path | None
    ) -> InnerScores:
        seeds = np.random.SeedSequence(self.seed).generate_state(len(splits)).tolist()
        loader, trained = self._train(bags, y, splits, seeds, lambda epoch: None, checkpoints)
        self._adopt(trained)
        return InnerScores.of(self._member_scores(loader), splits)

    def fit_splits(
        self,
        bags: AnyBags,
        y: ArrayLike,
        splits: Sequence[Split],
        after_epoch: Callable[[Epoch], None] = lambda epoch: None,
        checkpoints: Path | None = None,
    ) -> list[Self]:
        """Fit one plain classifier to each split: a single network, with no calibration, as in the papers.

        Neither the bags nor the labels outside these splits are read.
        """
        if len(labels := np.asarray(y)) != len(bags):
            raise ValueError(f"there are {len(bags)} bags but {len(labels)} labels")
        known, model = _rows_of(splits), clone(self)
        encoded = np.zeros(len(labels), np.intp)
        encoded[known] = model._encode(labels[known])
        if (calibration := model.task_.uncalibrated()) is None:
            raise ValueError("`fit_splits` is for classes; use `fit`")
        fitted = []
        for trained in model._train(
            bags, encoded, splits, [self.seed] * len(splits), after_epoch, checkpoints
        )[1]:
            fitted.append(single := clone(self))
            single.task_, single.classes_, single.calibration_ = model.task_, model.classes_, calibration
            single._adopt([trained])
        return fitted

    def scores(self, bags: AnyBags) -> Floats:
        loader = BagLoader(bags, self._device, self.cache_gb * 2**30)
        loader.measure(np.arange(len(bags)))
        return np.asarray(self._member_scores(loader).mean(0))

    def explain_scores(self, bag: Bag) -> Explanation:
        """Run each bag alone, so that its answer never depends on the bags beside it, even by rounding."""
        loader, row = BagLoader([bag], self._device, np.inf), np.zeros(1, np.intp)
        loader.measure(row)
        models = self._models(loader)
        outputs = (output for m in models for _, output in m.outputs(loader, [row] * len(m.scaler.mean), 1))
        return of_members([view for output in outputs for view in _views(models[0].network, output)])

    def state(self) -> dict[str, Tensor]:
        members = enumerate(self.members_)
        return {f"{number}/{name}": value for number, m in members for name, value in m.state().items()}

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "members": len(self.members_),
            "epoch": self.epoch_,
            "curve": self.curve_,
        }

    def restore(self, state: dict[str, Tensor], described: dict[str, Any], task: Task) -> Self:
        super().restore(state, described, task)
        self._load([state_with_prefix(str(number), state) for number in range(described["members"])])
        self.epoch_, self.curve_ = described["epoch"], described["curve"]
        return self

    def _train(
        self,
        bags: AnyBags,
        y: NDArray[Any],
        splits: Sequence[Split],
        seeds: Sequence[int],
        after_epoch: Callable[[Epoch], None],
        checkpoints: Path | None,
    ) -> tuple[BagLoader, list[Trained]]:
        device, known = self._device, _rows_of(splits)
        budget = torch.cuda.mem_get_info(device)[0] / 2 if device.type == "cuda" else self.cache_gb * 2**30
        loader = BagLoader(bags, device, budget)
        loader.measure(known)
        features = as_bag(bags[known[0]]).instances().shape[1]
        networks = [self._network(features, seed) for seed in seeds]
        room = max(1, INSTANCES_AT_ONCE // min(loader.largest, self.max_instances))
        at_once = min(self.splits_at_once, room) if can_stack(networks[0]) else 1
        targets, groups, trained = self.task_.targets(y), self.task_.balance(y) * self.balanced, []
        for start in range(0, len(splits), at_once):
            part = slice(start, start + at_once)
            size = max(len(split.train) for split in splits[part])
            schedule = Schedule(self, size, (*self.widths, DEFAULT_WIDTH)[0], networks[0].sigmoids)
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(seeds[start])
                trainer = Trainer(
                    schedule, networks[part], loader, targets, groups, splits[part], seeds[start]
                )
                checkpoint = checkpoints and checkpoints / f"{start}.pt"
                trained += trainer.fit(range(len(splits))[part], after_epoch, checkpoint)
        return loader, trained

    def _models(self, loader: BagLoader) -> list[StackedModel]:
        return [self._stack] if self._stack and loader.largest <= STACKED_UP_TO else self.members_

    def _member_scores(self, loader: BagLoader) -> Floats:
        rows = np.arange(len(loader.bags))
        return np.concatenate(
            [m.scores(loader, [rows] * len(m.scaler.mean), SCORED_AT_ONCE) for m in self._models(loader)]
        )

    def _adopt(self, trained: Sequence[Trained]) -> None:
        self._load([member.state for member in trained])
        self.epoch_ = round(np.mean([member.epoch for member in trained]))
        epochs = min(len(member.losses) for member in trained)
        losses = np.mean([member.losses[:epochs] for member in trained], axis=0).tolist()
        self.curve_ = [{"epoch": n, "train_loss": a, "val_loss": b} for n, (a, b) in enumerate(losses, 1)]

    def _load(self, states: Sequence[dict[str, Tensor]]) -> None:
        self.members_, device = [], self._device
        for weights in map(dict, states):
            scaler = Scaler(weights.pop("mean").to(device), weights.pop("deviation").to(device))
            network = self._network(scaler.mean.shape[1], self.seed)
            network.load_state_dict(weights)
            self.members_.append(StackedModel(network.to(device), scaler))
        self._stack = StackedModel.of(self.members_) if len(states) > 1 and can_stack(network) else None

    def _network(self, features: int, seed: int) -> Network:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            network = self.build(features, self.task_.n_outputs, self.task_.negative_index)
            network.task = self.task_
            for layer in network.modules():
                if isinstance(layer, nn.Linear):
                    nn.init.xavier_uniform_(layer.weight, self.initial_gain)
                    if layer.bias is not None:
                        nn.init.zeros_(layer.bias)
        return network

    @property
    def _device(self) -> torch.device:
        return choose_device(self.device)


def _rows_of(splits: Sequence[Split]) -> NDArray[np.intp]:
    return np.unique(np.concatenate([rows for split in splits for rows in (split.train, split.val)]))


def _views(network: Network, output: Output) -> Iterator[Explanation]:
    """Yield one explanation for each row of an unpadded batch."""
    cluster = torch.zeros_like(output.attention) if output.cluster is None else output.cluster
    values = (
        output.logits.double(),
        network.instance_probabilities(output.instance_logits),
        network.heatmap(output.instance_logits),
        output.attention,
        output.representative,
        cluster.short(),
    )
    return (Explanation(*row) for row in zip(*(value.cpu().numpy() for value in values), strict=True))
