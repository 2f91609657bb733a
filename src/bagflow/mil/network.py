"""What a network must provide, and the layers that the networks share.

Shapes: B bags, N instances (padded), D features, C outputs. `mask` is (B, N), true on real instances.
Nothing here reads a value back from the device.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from bagflow.tasks import Task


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
    """Turns a batch of bags into C outputs: one for each class, or a single score.

    `negative` is the index of the class with no finding, if there is one. With `sigmoids`, the loss trains
    each class's instance logit apart, and not under a softmax.
    """

    task: Task
    """Set by the estimator. It provides the loss, and the score that ranks instances."""

    def __init__(self, negative: int | None, sigmoids: bool = False) -> None:
        super().__init__()
        self.negative, self.sigmoids = negative, sigmoids

    def forward(self, instances: Tensor, mask: Tensor) -> Output:
        raise NotImplementedError

    def run(self, instances: Tensor, mask: Tensor, clusters: Tensor | None) -> Output:
        """Call `forward`. A network that uses the bags' own (B, N) clusters overrides this."""
        return self.forward(instances, mask)

    def loss(self, output: Output, targets: Tensor) -> Tensor:
        """Return each bag's loss, (B,). For classes, the targets are their numbers."""
        return self.task.loss(output.logits.float(), targets)

    def instance_probabilities(self, instance_logits: Tensor) -> Tensor:
        """Return each instance's probability of each class, (B, N, C)."""
        logits = instance_logits.float()
        return logits.sigmoid() if self.sigmoids else logits.softmax(-1)

    def evidence(self, instance_logits: Tensor) -> Tensor:
        """Return the log-odds that rank instances, (B, N): of the likeliest finding, or of a high score."""
        logits = instance_logits.float()
        return logits.amax(-1) if self.sigmoids else self.task.instance_score(logits)

    def heatmap(self, instance_logits: Tensor) -> Tensor:
        """Return each instance's score from 0 to 1, (B, N). Two classes that are alike lie at its ends."""
        if self.negative is None and instance_logits.shape[-1] == 2:
            logits = instance_logits.float()
            first, second = (nn.functional.logsigmoid(logits) if self.sigmoids else logits).unbind(-1)
            return (second - first).sigmoid()
        return self.evidence(instance_logits).sigmoid()

    def mask_negative(self, logits: Tensor) -> Tensor:
        """Rule out the negative class in (..., C) logits."""
        if self.negative is None:
            return logits
        is_negative = torch.arange(logits.shape[-1], device=logits.device) == self.negative
        return logits.masked_fill(is_negative, -torch.inf)

    def top_instance(self, instance_logits: Tensor, mask: Tensor) -> Tensor:
        """Return the index of the instance with the most evidence, (B, 1)."""
        return self.evidence(instance_logits.detach()).masked_fill(~mask, -torch.inf).argmax(1, keepdim=True)


class Attention(nn.Module):
    """Weighs a bag's instances by softmax(u . tanh(V f)), from (B, N, D) to (B, N) (Ilse et al. 2018)."""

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
    """Sum (B, N, D) under (B, ..., N) weights, in float32, since half precision cannot sum a large bag."""
    with torch.autocast(features.device.type, enabled=False):
        return torch.einsum("b...n,bnd->b...d", weights.float(), features.float())


def rows_at(table: Tensor, indices: Tensor) -> Tensor:
    """Take the rows (B, M) of (B, N, D), giving (B, M, D)."""
    starts = torch.arange(len(table), device=table.device)[:, None] * table.shape[1]
    return table.flatten(0, 1).index_select(0, (indices + starts).flatten()).view(*indices.shape, -1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.float(), labels, reduction="none")
