"""DSMIRL: Zhang et al., "Dual Space Multiple Instance Representative Learning", BMVC 2022."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.clustering import cluster
from bagflow.mil.network import Attention, Network, Output, dense_layers, masked_softmax
from bagflow.mil.neural import NeuralClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class AirsSettings:
    """How the representatives are selected and pooled."""

    clusters: int = 4
    clustering: str = "spectral"
    """With "precomputed", each bag is a `Bag` that brings its own `clusters`."""
    pooling: Literal["dual", "label"] = "dual"
    """With "label" there is no feature branch: a bag takes its representatives' mean prediction."""


@dataclass(kw_only=True, eq=False, repr=False)
class DSMIRL(AirsSettings, NeuralClassifier):
    """Clusters a bag, keeps the cluster of its top instance, and pools that in feature and in label space."""

    widths: tuple[int, ...] = (512, 512)
    attention_width: int = 128
    selection: Literal["by class", "shared"] = "by class"
    """With no negative class, each class has representatives of its own. If they share one set, the class of
    ordinary tissue can outbid every lesion."""

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return DSMIRLNetwork(self, features, classes, negative)


@dataclass(frozen=True, kw_only=True)
class DSMIRLOutput(Output):
    kept: Tensor
    """(B, R, N): the representatives. R is 1, or the number of classes if each has its own."""


class DSMIRLNetwork(Network):
    def __init__(self, settings: DSMIRL, features: int, classes: int, negative: int | None) -> None:
        # With no negative class, an instance may belong to none.
        super().__init__(negative, sigmoids=negative is None and classes > 1)
        self.clusters, self.clustering = settings.clusters, settings.clustering
        self.pooling, self.by_class = settings.pooling, self.sigmoids and settings.selection == "by class"
        widths = (features, *settings.widths)
        self.embed = dense_layers(widths, settings.dropout)
        self.instance_head = nn.Linear(widths[-1], classes)
        if self.pooling == "dual":
            self.attend = Attention(widths[-1], settings.attention_width)
            self.bag_head = nn.Linear(widths[-1], classes)

    def run(self, instances: Tensor, mask: Tensor, clusters: Tensor | None) -> Output:
        if self.clustering == "precomputed" and clusters is None:
            raise ValueError('with clustering="precomputed", each bag must be a Bag with clusters')
        return self.forward(instances, mask, clusters if self.clustering == "precomputed" else None)

    def forward(self, instances: Tensor, mask: Tensor, sub_bags: Tensor | None = None) -> Output:
        features = self.embed(instances)
        instance_logits = self.instance_head(features)
        if sub_bags is None:
            sub_bags = cluster(features, mask, self.clusters, self.clustering)
        # Equation 2: the sub-bag with the highest maximum is the one that holds the top instance.
        if self.by_class:
            top = instance_logits.detach().masked_fill(~mask[:, :, None], -torch.inf).argmax(1)
        else:
            top = self.top_instance(instance_logits, mask)
        kept = mask[:, None] & (sub_bags[:, None] == sub_bags.gather(1, top)[:, :, None])
        if self.pooling == "label":
            attention = kept / kept.sum(2, keepdim=True)
            logits = self._mean_prediction(instance_logits, kept)
        else:
            attention = masked_softmax(self.attend.score(features).mT, kept)
            # The head is linear, so pooling its outputs equals classifying the pooled features.
            logits = (attention * self.bag_head(features).mT.float()).sum(2)
        shown = logits.argmax(1)[:, None, None] * self.by_class  # the likeliest class's set
        attention, representative = (x.take_along_dim(shown, 1).squeeze(1) for x in (attention, kept))
        return DSMIRLOutput(logits, instance_logits, attention, representative, sub_bags, kept=kept)

    def loss(self, output: Output, targets: Tensor) -> Tensor:
        """Average the feature branch's loss and the label branch's (equation 5)."""
        assert isinstance(output, DSMIRLOutput)
        logits = output.instance_logits
        if self.sigmoids:
            is_label = torch.arange(logits.shape[-1], device=targets.device) == targets[:, None]
            label_loss = -self._mean_prediction(logits.where(is_label[:, None], -logits), output.kept).mean(1)
        else:
            label_loss = self.task.loss(self._mean_prediction(logits, output.kept), targets)
        return label_loss if self.pooling == "label" else (super().loss(output, targets) + label_loss) / 2

    def _mean_prediction(self, instance_logits: Tensor, kept: Tensor) -> Tensor:
        """Average the representatives' scores or probabilities (equation 4), giving (B, C).

        Probabilities are returned as logarithms, so that a confident mistake keeps its gradient.
        """
        logits, count = instance_logits.float().mT, kept.sum(2)
        if logits.shape[1] == 1:
            return (logits * kept).sum(2) / count
        logs = logsigmoid(logits) if self.sigmoids else logits.log_softmax(1)
        return logs.masked_fill(~kept, -torch.inf).logsumexp(2) - count.log()


INFO = ModelInfo(
    title="DSMIRL",
    method="Dual Space Multiple Instance Representative Learning (DSMIRL; Zhang et al., BMVC 2022) clusters "
    "the instances, keeps the cluster with the highest-scoring one, and pools its features and "
    "predictions.",
    section="airs",
)
MODEL = DSMIRL
