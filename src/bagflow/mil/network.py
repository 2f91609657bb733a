"""What a network must provide, and the layers that the networks share.

Shapes: B bags, N instances (padded), D features, C classes. `mask` is (B, N), true on real instances.
Nothing here reads a value back from the device.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Output:
    logits: Tensor
    """(B, C)"""
    instance_logits: Tensor
    """(B, N, C)"""
    attention: Tensor
    """(B, N): each instance's share in the bag's prediction. Sums to 1."""
    representative: Tensor
    """(B, N): the instances that took part in the prediction."""
    cluster: Tensor | None = None
    """(B, N)"""


class Network(nn.Module):
    """`negative` is the index of the class with no finding, if there is one."""

    def __init__(self, negative: int | None, sigmoids: bool = False) -> None:
        """With `sigmoids`, the loss trains each class's instance logit apart, not under a softmax."""
        super().__init__()
        self.negative, self.sigmoids = negative, sigmoids

    def forward(self, instances: Tensor, mask: Tensor) -> Output:
        raise NotImplementedError

    def run(self, instances: Tensor, mask: Tensor, standardise: Callable[[Tensor], Tensor]) -> Output:
        """From bags as they are stored."""
        return self.forward(standardise(instances), mask)

    def loss(self, output: Output, labels: Tensor) -> Tensor:
        """(B,): each bag's loss."""
        return cross_entropy(output.logits, labels)

    def instance_probabilities(self, instance_logits: Tensor) -> Tensor:
        """(B, N, C)"""
        logits = instance_logits.float()
        return logits.sigmoid() if self.sigmoids else logits.softmax(-1)

    def evidence(self, instance_logits: Tensor) -> Tensor:
        """(B, N): log-odds of an instance's likeliest finding. Unlike probabilities, they never tie at 1."""
        logits = instance_logits.float()
        if self.sigmoids:
            return logits.amax(-1)
        top, finding = self.mask_negative(logits).max(-1, keepdim=True)
        return top.squeeze(-1) - logits.scatter(-1, finding, -torch.inf).logsumexp(-1)

    def mask_negative(self, logits: Tensor) -> Tensor:
        """(..., C), with the negative class ruled out."""
        if self.negative is None:
            return logits
        is_negative = torch.arange(logits.shape[-1], device=logits.device) == self.negative
        return logits.masked_fill(is_negative, -torch.inf)

    def top_instance(self, instance_logits: Tensor, mask: Tensor) -> Tensor:
        """(B, 1): the index of the instance with the most evidence."""
        return self.evidence(instance_logits.detach()).masked_fill(~mask, -torch.inf).argmax(1, keepdim=True)


class Attention(nn.Module):
    """(B, N, D) -> (B, N) weights, softmax(u . tanh(V f)) over the masked instances (Ilse et al. 2018)."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, 1, bias=False))

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return masked_softmax(self.score(features).squeeze(-1), mask)


class Dropout(nn.Dropout):
    """On a CPU, one 64-bit draw serves four values: torch's own dropout costs more than a narrow layer."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and inputs.is_cpu and 0 < self.p < 0.99):
            return super().forward(inputs)
        words = torch.empty(-(-inputs.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: inputs.numel()].view(inputs.shape)
        kept = draws >= round(self.p * 2**16) - 2**15
        return inputs * kept.to(inputs.dtype).div_(1 - self.p)


def dense_layers(widths: Sequence[int], dropout: float) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU(), Dropout(dropout)])
    return layers


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.float().masked_fill(~mask, -torch.inf).softmax(-1)


def pooled(weights: Tensor, features: Tensor) -> Tensor:
    """(B, ..., N) x (B, N, D) -> (B, ..., D), in float32: half precision cannot sum a large bag."""
    with torch.autocast(features.device.type, enabled=False):
        return torch.einsum("b...n,bnd->b...d", weights.float(), features.float())


def rows_at(table: Tensor, indices: Tensor) -> Tensor:
    """(B, N, D) at (B, M) -> (B, M, D)"""
    return table.gather(1, indices[:, :, None].expand(-1, -1, table.shape[2]))


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), labels, reduction="none")
