"""Several networks of one shape run as one, so that small folds train together."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bagflow.mil.data import BagLoader, Batch, Scaler
from bagflow.mil.estimator import Indices
from bagflow.mil.network import Network, Output


class StackedLinear(nn.Module):
    """S linear layers. The input's first axis is S equal runs of bags, one for each layer."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([layer.weight.detach() for layer in layers]))
        biases = [layer.bias.detach() for layer in layers if layer.bias is not None]
        self.bias = nn.Parameter(torch.stack(biases)) if biases else None

    def forward(self, inputs: Tensor) -> Tensor:
        runs, weights = inputs.reshape(len(self.weight), -1, inputs.shape[-1]), self.weight.mT
        outputs = runs @ weights if self.bias is None else torch.baddbmm(self.bias[:, None], runs, weights)
        return outputs.view(*inputs.shape[:-1], -1)


def can_stack(network: Network) -> bool:
    """Tell whether all of its state is in linear layers."""
    owners = (name.rpartition(".")[0] for name in network.state_dict())
    return all(isinstance(network.get_submodule(owner), nn.Linear) for owner in owners)


def stacked(networks: Sequence[Network]) -> Network:
    stack = deepcopy(networks[0])
    for name, layer in networks[0].named_modules():
        if len(networks) > 1 and isinstance(layer, nn.Linear):
            layers: list[Any] = [network.get_submodule(name) for network in networks]
            stack.set_submodule(name, StackedLinear(layers))
    return stack


def weights_of(stack: Network, copy: int, copies: int) -> dict[str, Tensor]:
    return {
        name: (value[copy] if copies > 1 else value).clone() for name, value in stack.state_dict().items()
    }


@dataclass(frozen=True)
class StackedModel:
    """A stack of S networks, each with its scaler."""

    network: Network
    scaler: Scaler

    @classmethod
    def of(cls, models: Sequence["StackedModel"]) -> "StackedModel":
        """Stack single networks."""
        means, deviations = zip(*((m.scaler.mean, m.scaler.deviation) for m in models), strict=True)
        return cls(
            stacked([model.network for model in models]), Scaler(torch.cat(means), torch.cat(deviations))
        )

    def __call__(self, batch: Batch, noise: float = 0) -> Output:
        instances = self.scaler(batch.instances)
        if noise:
            instances.add_(torch.randn_like(instances[:, :1]), alpha=noise)
        return self.network.run(instances, batch.mask, batch.clusters)

    def outputs(
        self, loader: BagLoader, splits: Sequence[Indices], batch_size: int
    ) -> Iterator[tuple[Batch, Output]]:
        self.network.eval()
        for batch in loader.batches(
            [part for step in loader.steps(splits, batch_size) for part in loader.parts(step)]
        ):
            with torch.no_grad():
                output = self(batch)
            yield batch, output

    def scores(
        self, loader: BagLoader, splits: Sequence[Indices], batch_size: int
    ) -> list[NDArray[np.float64]]:
        """Return each network's (bags, outputs) for its own rows."""
        rows, logits = [], []
        for batch, output in self.outputs(loader, splits, batch_size):
            rows.append(batch.rows)
            logits.append(output.logits.view(*batch.rows.shape, -1))
        found = torch.cat(logits, dim=1).double().cpu().numpy()
        places = ({row: place for place, row in enumerate(order)} for order in np.hstack(rows).tolist())
        return [found[s, [place[row] for row in splits[s]]] for s, place in enumerate(places)]

    def state(self) -> dict[str, Tensor]:
        state = self.network.state_dict() | vars(self.scaler)
        return {name: value.cpu().contiguous() for name, value in state.items()}
