"""What each stage is asked to do. A request holds only what affects its stage, so it decides what reruns."""

from pathlib import Path
from typing import Literal

from bagflow.cohort.settings import Evaluation
from bagflow.config import Config
from bagflow.features.settings import EncoderSettings
from bagflow.mil.settings import Airs, ModelName, Training
from bagflow.study.study import CacheEntry, Preprocessing, Study
from bagflow.utils.settings import Settings

ShardStage = Literal["tile", "extract"]


class Demo(Settings):
    kind: Literal["slides", "ct"]
    folder: Path


class Weights(Settings):
    target: Path
    name: str = "resnet50"


class Check(Settings):
    study: Study
    problems: tuple[str, ...]
    evaluation: Evaluation
    max_excluded: float


class Shard(Settings):
    """For `tile`, then `extract`. Each ends by writing a Receipt."""

    items: tuple[CacheEntry, ...]
    preprocessing: Preprocessing
    encoder: EncoderSettings
    weights: Path
    device: str
    receipts: Path

    def receipt(self, stage: ShardStage) -> Path:
        return self.receipts / f"{stage}.json"


class Receipt(Settings):
    failures: dict[Path, str]
    """Why a scan gave no bag, by the path that its features would have had."""


class Collect(Settings):
    """For `collect` and `masks`."""

    folder: Path
    study: Study
    receipts: tuple[Path, ...]

    def outcome(self) -> Study:
        failures = {path: why for file in self.receipts for path, why in Receipt.load(file).failures.items()}
        failed = {name: failures.get(item.features) for name, item in self.study.entries.items()}
        return self.study.without({name: why for name, why in failed.items() if why})


class Folds(Settings):
    folder: Path
    evaluation: Evaluation
    max_excluded: float


class Cluster(Settings):
    folder: Path
    airs: Airs
    device: str


class Train(Settings):
    folder: Path
    name: str
    """What the result tables call the model."""
    model: ModelName
    code: str = ""
    """Changes when the model's own file does."""
    training: Training
    airs: Airs | None
    seed: int
    device: str
    folds: tuple[tuple[int, int], ...]
    """Each a repeat and a fold."""
    output: Path


class Gather(Settings):
    folder: Path
    model: ModelName
    airs: Airs | None
    fits: tuple[Path, ...]
    bag: Literal["patient", "sample"] = "patient"


class Evaluate(Settings):
    folder: Path
    models: tuple[ModelName, ...]
    seed: int
    annotations: str = ""
    """Changes when an annotation file does."""


class Heatmaps(Settings):
    folder: Path
    model: ModelName
    annotations: str = ""


class Predict(Settings):
    """For `score`, then `validate`."""

    folder: Path
    model: Path
    stamp: str
    """Changes when the model's files do."""
    device: str


class Report(Settings):
    folder: Path
    config: Config
