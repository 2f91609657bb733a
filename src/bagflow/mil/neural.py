"""A network and the trainer, behind the estimator interface."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from bagflow.mil.bag import AnyBags
from bagflow.mil.data import BagLoader, Scaler
from bagflow.mil.estimator import BagClassifier, Split
from bagflow.mil.network import Network
from bagflow.mil.stacking import can_stack
from bagflow.mil.trainer import DEFAULTS, Epoch, StackedModel, TrainConfig, Trainer
from bagflow.tasks import Classification
from bagflow.utils.devices import choose_device


@dataclass(frozen=True)
class Explanation:
    """One bag's prediction, and a value for each of its N instances, in their order."""

    bag_probabilities: NDArray[np.float64]
    class_probabilities: NDArray[np.float32]
    """(N, C)"""
    probability: NDArray[np.float32]
    """The instance's score: its highest probability over the classes that are not the negative one."""
    attention: NDArray[np.float32]
    representative: NDArray[np.bool_]
    cluster: NDArray[np.int16]


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralClassifier(TrainConfig, BagClassifier):
    """A model is a subclass that provides `build`. Its fields, and TrainConfig's, are its settings."""

    widths: tuple[int, ...] = (512,)
    """The dense layers that every instance passes through."""
    dropout: float = DEFAULTS.dropout
    initial_gain: float = 0.3
    """Scales Glorot's weights. At 1, chance decides which instances a wide network first attends to, and
    it may never leave them."""
    negative: Any = 0
    """The label of the class with no finding. If no class has this label, there is none."""
    validation: float = 0.2
    """The share of bags that `fit` sets aside to choose the epoch. With 0 the last epoch is kept."""
    splits_at_once: int = 1
    """How many splits train as one batch, which pays when bags are small."""
    device: str = "auto"
    cache_gb: float = 4.0
    """Host memory for keeping bags between epochs. A GPU lends half of its free memory instead."""

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        raise NotImplementedError

    def fit(self, bags: AnyBags, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Bags of one of `groups`, such as a patient's, stay on one side of the validation split."""
        (fitted,) = self.fit_splits(bags, y, [self._inner_split(np.asarray(y), groups)])
        return self.restore(fitted.state(), fitted.classes_)

    def fit_splits(
        self,
        bags: AnyBags,
        y: ArrayLike,
        splits: Sequence[Split],
        after_epoch: Callable[[Epoch], None] = lambda epoch: None,
        checkpoints: Path | None = None,
    ) -> list[Self]:
        """Neither the bags nor the labels outside these splits are read.

        `checkpoints` is a folder for this very fit. Given it again after a kill, training resumes, and
        `after_epoch` first hears the losses of the epochs that were done.
        """
        y = np.asarray(y)
        if len(y) != len(bags):
            raise ValueError(f"there are {len(bags)} bags but {len(y)} labels")
        known = np.unique(np.concatenate([rows for split in splits for rows in (split.train, split.val)]))
        labels = np.zeros(len(y), np.intp)
        classes, labels[known] = np.unique(y[known], return_inverse=True)
        if len(classes) < 2:
            raise ValueError("training needs bags of at least two classes")

        device = choose_device(self.device)
        budget = torch.cuda.mem_get_info(device)[0] / 2 if device.type == "cuda" else self.cache_gb * 2**30
        loader = BagLoader(bags, device, budget)
        loader.measure(known)
        features = np.asarray(bags[known[0]]).shape[1]
        network = self._initial_network(features, classes)
        at_once = self.splits_at_once if can_stack(network) else 1
        fitted = []
        for start in range(0, len(splits), at_once):
            numbers = range(start, min(start + at_once, len(splits)))
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(self.seed)
                trainer = Trainer(self, network, loader, labels, [splits[number] for number in numbers])
                for trained in trainer.fit(numbers, after_epoch, checkpoints and checkpoints / f"{start}.pt"):
                    state = trained.weights | vars(trained.scaler) | {"epoch": torch.tensor(trained.epoch)}
                    fitted.append(clone(self).restore(state, classes))
        return fitted

    def predict_proba(self, bags: AnyBags) -> NDArray[np.float64]:
        loader = self._loader(bags)
        return self.model_.probabilities(loader, [np.arange(len(bags))], self.batch_size)[0]

    def explain(self, bags: AnyBags) -> Iterator[Explanation]:
        loader, network = self._loader(bags), self.model_.network
        for _, output in self.model_.outputs(loader, [np.arange(len(bags))], batch_size=1):
            cluster = torch.zeros_like(output.attention) if output.cluster is None else output.cluster
            values = (
                output.logits.double().softmax(-1),
                network.instance_probabilities(output.instance_logits),
                network.evidence(output.instance_logits).sigmoid(),
                output.attention,
                output.representative,
                cluster.short(),
            )
            yield Explanation(*(value[0].cpu().numpy() for value in values))

    def state(self) -> dict[str, Tensor]:
        """All that was learned, for `restore`."""
        state = (
            self.model_.network.state_dict() | vars(self.model_.scaler) | {"epoch": torch.tensor(self.epoch_)}
        )
        return {name: value.cpu().contiguous() for name, value in state.items()}

    def restore(self, state: dict[str, Tensor], classes: ArrayLike) -> Self:
        weights, device = dict(state), choose_device(self.device)
        scaler = Scaler(weights.pop("mean").to(device), weights.pop("deviation").to(device))
        self.classes_, self.epoch_ = np.asarray(classes), int(weights.pop("epoch"))
        network = self._initial_network(scaler.mean.shape[1], self.classes_)
        network.load_state_dict(weights)
        self.model_ = StackedModel(network.to(device), scaler)
        return self

    def _initial_network(self, features: int, classes: NDArray[Any]) -> Network:
        negative = classes.tolist().index(self.negative) if self.negative in classes.tolist() else None
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self.seed)
            network = self.build(features, len(classes), negative)
            names = tuple(map(str, classes))
            network.task = Classification(names=names, negative=None if negative is None else names[negative])
            for layer in network.modules():
                if isinstance(layer, nn.Linear):
                    nn.init.xavier_uniform_(layer.weight, self.initial_gain)
                    if layer.bias is not None:
                        nn.init.zeros_(layer.bias)
        return network

    def _loader(self, bags: AnyBags) -> BagLoader:
        check_is_fitted(self)
        return BagLoader(bags, self.model_.scaler.mean.device)

    def _inner_split(self, y: NDArray[Any], groups: ArrayLike | None) -> Split:
        from sklearn.model_selection import StratifiedGroupKFold  # which the workflow never needs

        rows = np.arange(len(y))
        groups = rows if groups is None else np.asarray(groups)
        rarest = min(len(np.unique(groups[y == label])) for label in np.unique(y))
        if not self.validation or rarest < 2:
            return Split(rows)
        folds = min(rarest, max(2, round(1 / self.validation)))
        return Split(
            *next(StratifiedGroupKFold(folds, shuffle=True, random_state=self.seed).split(rows, y, groups))
        )
