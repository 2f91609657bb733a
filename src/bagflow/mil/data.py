"""From a lazy sequence of bags to padded, standardised batches on the device."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from bagflow.mil.bag import AnyBags, as_bag
from bagflow.mil.estimator import Indices
from bagflow.utils.devices import to_device
from bagflow.utils.threads import prefetch

NO_BAG = -1
"""Fills up a batch of a split that has run out of bags."""
CONSTANT_BELOW = 1e-6
LARGEST_Z = 10
"""A feature that is almost constant in training must not swamp the others in a new bag."""
PREFETCHED_BATCHES = 3
CACHED_ROWS = 256
INSTANCES_AT_ONCE = 16_384
"""A step with more, padding included, goes through the network in parts. This bounds the memory."""


@dataclass(frozen=True)
class Scaler:
    """(S, D): the mean and deviation of each split's training instances."""

    mean: Tensor
    deviation: Tensor

    def __call__(self, instances: Tensor) -> Tensor:
        """Standardise, in the next layer's precision. A CPU takes a large bag in parts that fit its cache."""
        by_split = instances.view(len(self.mean), -1, instances.shape[-1])
        kind = instances.device.type
        mixed = torch.is_autocast_enabled(kind)
        scores = torch.empty_like(by_split, dtype=torch.get_autocast_dtype(kind) if mixed else torch.float32)
        rows = CACHED_ROWS * torch.get_num_threads() if instances.is_cpu else by_split.shape[1]
        for part, target in zip(torch.split(by_split, rows, 1), torch.split(scores, rows, 1), strict=True):
            target.copy_(
                (part - self.mean[:, None]).div_(self.deviation[:, None]).clamp_(-LARGEST_Z, LARGEST_Z)
            )
        return scores.view(instances.shape)


@dataclass(frozen=True)
class Batch:
    instances: Tensor
    """(S * B, N, D), as stored."""
    mask: Tensor
    rows: Indices
    """(S, B) positions in the sequence of bags, or NO_BAG."""
    clusters: Tensor | None
    """(S * B, N), if the bags bring their own."""


class Loaded(NamedTuple):
    """One bag on the device."""

    instances: Tensor
    clusters: Tensor | None

    def rows(self, index: Tensor | slice) -> "Loaded":
        return Loaded(self.instances[index], None if self.clusters is None else self.clusters[index])


class BagLoader:
    """Keeps bags on the device up to a budget, and reads the rest ahead of need in threads."""

    def __init__(self, bags: AnyBags, device: torch.device, budget_bytes: float = 0) -> None:
        self.bags = bags
        self.device = device
        self._room = budget_bytes
        self._kept: dict[int, Loaded] = {}
        self._sizes = np.zeros(len(bags), np.intp)
        self._moments: dict[int, Tensor] = {}

    def measure(self, rows: Indices) -> None:
        """Read each of these bags once, for its size and moments, and keep it if there is room."""
        fresh = np.setdiff1d(rows, np.flatnonzero(self._sizes))
        for rows_read, (loaded,) in self._read(list(fresh[:, None])):
            row, bag = int(rows_read[0]), loaded.instances
            if not bag.isfinite().all():
                raise ValueError(f"bag {row} holds values that are not finite")
            self._sizes[row] = len(bag)
            self._moments[row] = torch.stack(torch.var_mean(bag.float(), dim=0, correction=0)).cpu()
            if bag.nbytes <= self._room:
                self._room -= bag.nbytes
                self._kept[row] = loaded

    @property
    def largest(self) -> int:
        """The instances in the largest bag that was measured."""
        return int(self._sizes.max())

    def scaler(self, splits: Sequence[Indices]) -> Scaler:
        means, deviations = [], []
        for rows in splits:
            shares = torch.from_numpy(self._sizes[rows] / self._sizes[rows].sum())
            variance, mean = torch.stack([self._moments[row] for row in rows], dim=1).double()
            means.append(shares @ mean)
            deviation = (shares @ (variance + (mean - means[-1]).square())).sqrt()
            deviations.append(deviation.where(deviation > CONSTANT_BELOW, 1))
        return Scaler(*(torch.stack(part).float().to(self.device) for part in (means, deviations)))

    def steps(
        self, splits: Sequence[Indices], batch_size: int, rng: np.random.Generator | None = None
    ) -> list[Indices]:
        """Deal each split's bags into (S, B) steps. Bags of like size go together, to save padding."""
        count = -(-max(map(len, splits)) // batch_size)
        steps = np.full((count, len(splits), batch_size), NO_BAG)
        for number, rows in enumerate(splits):
            sizes = self._sizes[rows] * (rng.lognormal(0, 0.1, len(rows)) if rng else 1)
            for step, part in enumerate(np.array_split(rows[sizes.argsort(kind="stable")], max(count, 1))):
                steps[step : step + 1, number, : len(part)] = part
        steps = steps[:, :, (steps != NO_BAG).any(axis=(0, 1))]
        return list(rng.permutation(steps) if rng else steps)

    def parts(self, step: Indices, max_instances: int | None = None) -> list[Indices]:
        """Cut an (S, B) step into runs of its columns that each fit INSTANCES_AT_ONCE, or hold one bag."""
        sizes = np.where(step == NO_BAG, 0, self._sizes[step]).max(0).clip(max=max_instances)
        cuts = [0]
        for column in range(1, len(sizes)):
            if len(step) * sizes[cuts[-1] : column + 1].max() * (column + 1 - cuts[-1]) > INSTANCES_AT_ONCE:
                cuts.append(column)
        return [part for part in np.split(step, cuts[1:], axis=1) if (part != NO_BAG).any()]

    def batches(self, steps: Sequence[Indices], max_instances: int | None = None) -> Iterator[Batch]:
        for rows, bags in self._read(steps):
            if max_instances:
                bags = [_sampled(bag, max_instances) for bag in bags]
            instances = _padded([bag.instances for bag in bags])
            sizes = to_device(torch.tensor([len(bag.instances) for bag in bags]), self.device)
            mask = torch.arange(instances.shape[1], device=self.device) < sizes[:, None]
            clusters = [bag.clusters for bag in bags if bag.clusters is not None]
            yield Batch(instances, mask, rows, _padded(clusters) if len(clusters) == len(bags) else None)

    def _read(self, steps: Sequence[Indices]) -> Iterator[tuple[Indices, list[Loaded]]]:
        if all(row in self._kept or row == NO_BAG for rows in steps for row in rows.ravel().tolist()):
            yield from ((rows, self._load(rows)) for rows in steps)
            return
        with ThreadPoolExecutor(PREFETCHED_BATCHES) as pool:
            calls = ((rows, partial(self._load, rows)) for rows in steps)
            yield from ((rows, bags.result()) for rows, bags in prefetch(pool, calls, PREFETCHED_BATCHES))

    def _load(self, rows: Indices) -> list[Loaded]:
        wanted = rows.ravel().tolist()
        bags = {row: self._kept[row] if row in self._kept else self._bag(row) for row in {*wanted} - {NO_BAG}}
        bags[NO_BAG] = bags[max(wanted)].rows(slice(1))
        return [bags[row] for row in wanted]

    def _bag(self, row: int) -> Loaded:
        bag = as_bag(self.bags[row])
        clusters = None if bag.clusters is None else to_device(torch.tensor(bag.clusters).long(), self.device)
        return Loaded(to_device(torch.from_numpy(bag.instances(row)), self.device), clusters)


def loss_shares(groups: Indices, splits: Sequence[Indices]) -> NDArray[np.float32]:
    """Return what each bag counts for in each split's loss, (S, bags). Every group counts the same."""
    shares = np.zeros((len(splits), len(groups)), np.float32)
    for number, rows in enumerate(splits):
        counts = np.bincount(groups[rows])
        shares[number, rows] = 1 / (counts[groups[rows]] * np.count_nonzero(counts))
    return shares


def _padded(tensors: list[Tensor]) -> Tensor:
    return tensors[0][None] if len(tensors) == 1 else pad_sequence(tensors, batch_first=True)


def _sampled(bag: Loaded, limit: int) -> Loaded:
    if len(bag.instances) <= limit:
        return bag
    return bag.rows(torch.randperm(len(bag.instances), device=bag.instances.device)[:limit].sort().values)
