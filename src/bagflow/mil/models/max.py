"""Max pooling of the instances' predictions, which is mi-Net."""

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.models.minet import MiNet

INFO = ModelInfo(
    title="Max pooling", method="Max pooling is a network that predicts from its highest-scoring instance."
)
MODEL = MiNet
