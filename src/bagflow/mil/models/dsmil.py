"""DSMIL: Li, Li and Eliceiri, "Dual-stream Multiple Instance Learning Network", CVPR 2021."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.network import Network, Output, dense_layers, masked_softmax, pooled
from bagflow.mil.neural import NeuralClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class DSMIL(NeuralClassifier):
    """Finds each finding's critical instance, and attends to the instances that resemble it."""

    widths: tuple[int, ...] = ()
    query_width: int = 128

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return DSMILNetwork(self, features, classes, negative)


class DSMILNetwork(Network):
    """F findings: the classes other than the negative one, which has no critical instance."""

    def __init__(self, settings: DSMIL, features: int, classes: int, negative: int | None) -> None:
        super().__init__(negative, sigmoids=negative is None and classes > 1)
        widths, query = (features, *settings.widths), settings.query_width
        findings = classes - (negative is not None)
        self.embed = dense_layers(widths, settings.dropout)
        self.instance_head = nn.Linear(widths[-1], findings)
        self.query = nn.Sequential(
            nn.Linear(widths[-1], query), nn.ReLU(), nn.Linear(query, query), nn.Tanh()
        )
        self.bag_head = nn.Linear(findings * widths[-1], findings)

    def forward(self, instances: Tensor, mask: Tensor) -> Output:
        features = self.embed(instances)
        scores, queries = self.instance_head(features), self.query(features)
        critical = scores.masked_fill(~mask[:, :, None], -torch.inf).argmax(1)  # (B, F)
        likeness = queries.take_along_dim(critical[:, :, None], 1) @ queries.mT / queries.shape[-1] ** 0.5
        attention = masked_softmax(likeness, mask[:, None])  # (B, F, N)
        logits = self.bag_head(pooled(attention, features).flatten(1))
        shown = attention.take_along_dim(logits.argmax(1)[:, None, None], 1).squeeze(1)
        return Output(self._with_negative(logits), self._with_negative(scores), shown, mask)

    def loss(self, output: Output, targets: Tensor) -> Tensor:
        """Average the bag stream's loss and that of the critical instances."""
        real = output.representative[:, :, None]
        top = output.instance_logits.float().masked_fill(~real, -torch.inf).amax(1)
        return (super().loss(output, targets) + self._critical_loss(top, targets)) / 2

    def _critical_loss(self, top: Tensor, targets: Tensor) -> Tensor:
        if top.shape[1] == 1:
            return self.task.loss(top, targets)
        classes = torch.arange(top.shape[1], device=top.device)
        errors = binary_cross_entropy_with_logits(
            top, (classes == targets[:, None]).float(), reduction="none"
        )
        if self.negative is not None:
            errors = errors * (classes != self.negative)
        return errors.sum(1) / (len(classes) - (self.negative is not None))

    def _with_negative(self, logits: Tensor) -> Tensor:
        """Give the negative class a logit of 0, against which a lone finding's softmax is its sigmoid."""
        if self.negative is None:
            return logits
        before, after = logits[..., : self.negative], logits[..., self.negative :]
        return torch.cat([before, torch.zeros_like(logits[..., :1]), after], dim=-1)


INFO = ModelInfo(
    title="DSMIL",
    method="Dual-stream multiple-instance learning (DSMIL; Li et al., CVPR 2021) attends to the instances "
    "that resemble the highest-scoring one.",
)
MODEL = DSMIL
