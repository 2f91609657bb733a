"""The default model: DSMIRL for small lesions, attention pooling and the mean for signals that are spread."""

from dataclasses import dataclass
from typing import ClassVar

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.combination import Combination
from bagflow.mil.cross_fitting import CrossFitted
from bagflow.mil.models.dsmirl import AirsSettings
from bagflow.mil.recipe import TrainConfig


@dataclass(kw_only=True, eq=False, repr=False)
class Ensemble(AirsSettings, TrainConfig, Combination):
    """Weighs `dsmirl`, `attmil` and `linear` by what the training patients say. They share its settings."""

    weight_spread: ClassVar[float] = 0.5

    def parts(self) -> dict[str, CrossFitted]:
        return {name: self.part(name) for name in INFO.parts}


INFO = ModelInfo(
    title="Ensemble",
    method="Ensemble is a weighted sum of the scores of DSMIRL, AttMIL and Linear.",
    section="airs",
    parts=("dsmirl", "attmil", "linear"),
)
MODEL = Ensemble
