"""CLAM: Lu et al., "Data-efficient and weakly supervised computational pathology", Nat. Biomed. Eng. 2021."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.network import Dropout, Network, Output, dense_layers, masked_softmax
from bagflow.mil.neural import NeuralClassifier

MARGIN = 1


@dataclass(kw_only=True, eq=False, repr=False)
class SingleBranchCLAM(NeuralClassifier):
    """Gated attention, with a second loss that sets the most attended instances apart from the least."""

    attention_width: int = 256
    extremes: int = 8
    """How many of the most attended instances, and of the least, enter the instance loss."""
    bag_weight: float = 0.7
    """The bag's share in the loss."""

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return CLAMNetwork(self, features, classes, negative, branches=1)


@dataclass(frozen=True, kw_only=True)
class CLAMOutput(Output):
    scores: Tensor
    """(B, C, N): attention before the softmax."""
    in_class: Tensor
    """(B, C, N): how far each class's instance classifier prefers "evidence of this class"."""


class CLAMNetwork(Network):
    def __init__(
        self, settings: SingleBranchCLAM, features: int, classes: int, negative: int | None, branches: int
    ) -> None:
        super().__init__(negative)
        self.extremes, self.bag_weight = settings.extremes, settings.bag_weight
        self.subtyping = negative is None or classes > 2
        widths, hidden = (features, *settings.widths), settings.attention_width
        self.embed = dense_layers(widths, settings.dropout)
        self.content = nn.Sequential(nn.Linear(widths[-1], hidden), nn.Tanh(), Dropout(settings.dropout))
        self.gate = nn.Sequential(nn.Linear(widths[-1], hidden), nn.Sigmoid(), Dropout(settings.dropout))
        self.score = nn.Linear(hidden, branches, bias=False)
        self.head = nn.Linear(widths[-1], classes)
        self.instance_heads = nn.Linear(widths[-1], 2 * classes)

    def forward(self, instances: Tensor, mask: Tensor) -> Output:
        features = self.embed(instances)
        instance_logits = self.head(features)
        scores = self.score(self.content(features) * self.gate(features)).expand_as(instance_logits).mT
        attention = masked_softmax(scores, mask[:, None])
        # A class's head is linear, so pooling its outputs equals scoring that class's pooled features.
        logits = (attention * instance_logits.mT.float()).sum(2)
        shown = attention.take_along_dim(self.mask_negative(logits).argmax(1)[:, None, None], 1).squeeze(1)
        against, in_favour = self.instance_heads(features).float().mT.chunk(2, dim=1)
        return CLAMOutput(logits, instance_logits, shown, mask, scores=scores, in_class=in_favour - against)

    def loss(self, output: Output, targets: Tensor) -> Tensor:
        assert isinstance(output, CLAMOutput)
        bag_loss = super().loss(output, targets)
        if output.logits.shape[1] == 1:  # the instance loss needs classes
            return bag_loss
        most, least = self._extremes(output, output.scores), self._extremes(output, -output.scores)
        # The two sets never overlap, so a bag of one instance has no instance loss.
        counted = torch.arange(most.shape[2], device=most.device) < output.representative.sum(1)[:, None] // 2
        shares = (counted / counted.sum(1, keepdim=True).clamp_min(1))[:, None]
        # With two outputs, the smooth SVM loss is a softplus of their difference.
        in_class = ((softplus(MARGIN - most) + softplus(MARGIN + least)) * shares).sum(2) / 2
        is_label = torch.arange(most.shape[1], device=most.device) == targets[:, None]
        if self.subtyping:
            instance_loss = in_class.where(is_label, (softplus(MARGIN + most) * shares).sum(2)).mean(1)
        else:
            instance_loss = (in_class * is_label).sum(1)
        return self.bag_weight * bag_loss + (1 - self.bag_weight) * instance_loss

    def _extremes(self, output: CLAMOutput, scores: Tensor) -> Tensor:
        """Return `in_class` at the k highest scores, (B, C, k)."""
        real = scores.detach().masked_fill(~output.representative[:, None], -torch.inf)
        return output.in_class.gather(2, real.topk(min(self.extremes, real.shape[2])).indices)


INFO = ModelInfo(
    title="CLAM-SB",
    method="Single-branch clustering-constrained attention multiple-instance learning (CLAM-SB; Lu et al., "
    "Nature Biomedical Engineering 2021) pools the instances by gated attention.",
)
MODEL = SingleBranchCLAM
