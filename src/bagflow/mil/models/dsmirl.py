"""DSMIRL: Zhang et al., "Dual Space Multiple Instance Representative Learning", BMVC 2022."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.clustering import cluster
from bagflow.mil.network import Attention, Network, Output, dense_layers, pooled
from bagflow.mil.neural import NeuralClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class DSMIRL(NeuralClassifier):
    """Clusters a bag, keeps the cluster of its top instance, and pools that in feature and in label space."""

    widths: tuple[int, ...] = (512, 512)
    attention_width: int = 128
    clusters: int = 4
    clustering: str = "spectral"
    """With "precomputed", each bag is a `Bag` that brings its own `clusters`."""
    pooling: Literal["dual", "label"] = "dual"
    """With "label" there is no feature branch: a bag takes its representatives' mean prediction."""

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return DSMIRLNetwork(self, features, classes, negative)


class DSMIRLNetwork(Network):
    def __init__(self, settings: DSMIRL, features: int, classes: int, negative: int | None) -> None:
        # With no negative class, an instance may belong to none.
        super().__init__(negative, sigmoids=negative is None and classes > 1)
        self.clusters, self.clustering, self.pooling = (
            settings.clusters,
            settings.clustering,
            settings.pooling,
        )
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
        representative = mask & (sub_bags == sub_bags.gather(1, self.top_instance(instance_logits, mask)))
        if self.pooling == "label":
            logits = _log_mean(self._log_probabilities(instance_logits), representative)
            attention = representative / representative.sum(1, keepdim=True)
        else:
            attention = self.attend(features, representative)
            logits = self.bag_head(pooled(attention, features))
        return Output(logits, instance_logits, attention, representative, sub_bags)

    def loss(self, output: Output, labels: Tensor) -> Tensor:
        """Equation 5: the mean of the feature branch's cross-entropy and the label branch's."""
        logits, kept = output.instance_logits, output.representative
        is_label = torch.arange(logits.shape[-1], device=labels.device) == labels[:, None]
        if self.sigmoids:
            signed = logits.where(is_label[:, None], -logits)
            label_loss = -_log_mean(self._log_probabilities(signed), kept).mean(1)
        else:
            label_loss = -(_log_mean(self._log_probabilities(logits), kept) * is_label).sum(1)
        if self.pooling == "label":
            return label_loss
        return (super().loss(output, labels) + label_loss) / 2

    def _log_probabilities(self, instance_logits: Tensor) -> Tensor:
        logits = instance_logits.float()
        return logsigmoid(logits) if self.sigmoids else logits.log_softmax(-1)


def _log_mean(log_probabilities: Tensor, representative: Tensor) -> Tensor:
    """Equation 4, (B, N, C) -> (B, C), in logarithms so that a confident mistake keeps its gradient."""
    kept = representative[:, :, None]
    return log_probabilities.masked_fill(~kept, -torch.inf).logsumexp(1) - kept.sum(1).log()


INFO = ModelInfo(title="DSMIRL", section="airs")
MODEL = DSMIRL
