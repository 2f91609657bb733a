"""AttMIL: Ilse, Tomczak and Welling, "Attention-based Deep Multiple Instance Learning", ICML 2018."""

from dataclasses import dataclass

from torch import Tensor, nn

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.network import Attention, Network, Output, dense_layers, pooled
from bagflow.mil.neural import NeuralClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class AttMIL(NeuralClassifier):
    """Classifies the attention-weighted mean of the instances' features."""

    widths: tuple[int, ...] = (128,)
    attention_width: int = 64

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return AttMILNetwork(self, features, classes, negative)


class AttMILNetwork(Network):
    def __init__(self, settings: AttMIL, features: int, classes: int, negative: int | None) -> None:
        super().__init__(negative)
        widths = (features, *settings.widths)
        self.embed = dense_layers(widths, settings.dropout)
        self.attend = Attention(widths[-1], settings.attention_width)
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, instances: Tensor, mask: Tensor) -> Output:
        features = self.embed(instances)
        attention = self.attend(features, mask)
        # The head is linear, so pooling its outputs equals classifying the pooled features.
        instance_logits = self.head(features)
        return Output(pooled(attention, instance_logits), instance_logits, attention, mask)


INFO = ModelInfo(
    title="AttMIL",
    method="Attention-based multiple-instance learning (AttMIL; Ilse et al., ICML 2018) predicts from a mean "
    "of the instances with learned weights.",
)
MODEL = AttMIL
