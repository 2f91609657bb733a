"""The config's `airs` and `training` sections."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from bagflow.mil.catalogue import MODELS
from bagflow.utils.settings import Settings

if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[*MODELS]
Clustering = Literal["spectral", "kmeans", "meanshift", "dbscan", "hierarchical"]


class Airs(Settings):
    clustering: Clustering = "spectral"
    """How a bag is cut into sub-bags: spectral, kmeans, meanshift, dbscan or hierarchical."""
    clusters: Literal["auto"] | Annotated[int, Field(ge=1, le=64)] = "auto"
    """Sub-bags in a bag. auto: 4 for slides, else 2, as in the paper. meanshift and dbscan find their own."""
    features: Literal["learned", "frozen"] = "learned"
    """learned: cluster the network's features at every step. frozen: cluster the encoder's, once."""
    pooling: Literal["dual", "label"] = "dual"
    """dual: pool the representatives' features and predictions. label: only average their predictions."""


class Training(Settings):
    epochs: PositiveInt = 40
    """The most passes over the training bags. The validation patients choose the one that is kept."""
    patience: PositiveInt = 10
    """Stop after this many epochs without a lower validation loss."""
    min_steps: Annotated[int, Field(ge=0)] = 300
    """No epoch but the last is kept that ends before this many steps: a few validation patients can favour
    a model that has hardly begun to learn."""
    learning_rate: PositiveFloat = 2e-4
    """Adam's rate at the start. It falls to zero along a cosine."""
    weight_decay: Annotated[float, Field(ge=0)] = 1e-5
    """The L2 penalty on weights."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """Dropout after each dense layer."""
    batch_size: PositiveInt = 1
    """Bags in each step. The papers use 1. More keep a GPU busier, but give fewer steps in an epoch."""
    max_instances: PositiveInt = 65_536
    """A larger bag is sampled down to this size at each training step. Predictions use all of it."""


class ModelSpec(Settings):
    """One row of the result tables: a model, with the config's section that it may take."""

    model: ModelName
    airs: Airs
