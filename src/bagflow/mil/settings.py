"""The config's `airs` and `training` sections."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from bagflow.mil.catalogue import MODELS
from bagflow.utils.settings import Settings

if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[*MODELS.names]
Clustering = Literal["spectral", "kmeans", "meanshift", "dbscan", "hierarchical"]
MIN_IN_CATEGORY = 3
"""A covariate's rarer category teaches nothing, and could identify a patient in the model folder."""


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
    epochs: Literal["auto"] | PositiveInt = "auto"
    """Passes over the training bags. auto: 6, or as many more as make `min_steps`."""
    min_steps: Annotated[int, Field(ge=0)] = 200
    """The fewest steps that `epochs: auto` takes, or that `patience` waits before it keeps an epoch. With no
    negative class, DSMIRL and DSMIL take twice as many."""
    patience: PositiveInt | None = None
    """Stop a member after this many epochs without a lower loss on its inner fold, and keep its best epoch.
    By default the last is kept, so that the inner folds choose nothing before they calibrate."""
    learning_rate: Literal["auto"] | PositiveFloat = "auto"
    """AdamW's peak rate. It then falls along a cosine. auto: 0.256 over the width of the first layer."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    """AdamW's decay of the weights."""
    bag_noise: Annotated[float, Field(ge=0)] = 1.0
    """At each step all of a bag's features shift by one random vector of this many deviations, as a stain or
    a scanner might shift them. This is what keeps a network from learning its patients by heart."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """Dropout after each dense layer."""
    batch_size: Literal["auto"] | PositiveInt = "auto"
    """Bags in each step. auto: an eighth of the training bags, and at most 16."""
    max_instances: PositiveInt = 65_536
    """A larger bag is sampled down to this size at each training step. Predictions use all of it."""


class ModelSpec(Settings):
    """One row of the result tables: a model, with the config's section that it may take."""

    model: ModelName
    airs: Airs
