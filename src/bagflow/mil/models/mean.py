"""Mean pooling of the instances' features."""

from dataclasses import dataclass

from torch import Tensor, nn

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.network import Network, Output, dense_layers, pooled
from bagflow.mil.neural import NeuralClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class MeanPooling(NeuralClassifier):
    """Classifies the mean of the instances' features."""

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return MeanNetwork(self, features, classes, negative)


class MeanNetwork(Network):
    def __init__(self, settings: MeanPooling, features: int, classes: int, negative: int | None) -> None:
        super().__init__(negative)
        widths = (features, *settings.widths)
        self.embed = dense_layers(widths, settings.dropout)
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, instances: Tensor, mask: Tensor) -> Output:
        # The head is linear, so pooling its outputs equals classifying the pooled features.
        instance_logits = self.head(self.embed(instances))
        shares = mask / mask.sum(1, keepdim=True)
        return Output(pooled(shares, instance_logits), instance_logits, shares, mask)


INFO = ModelInfo(
    title="Mean pooling",
    method="Mean pooling is a network that predicts from the mean of its instances' learned features.",
    learns_attention=False,
)
MODEL = MeanPooling
