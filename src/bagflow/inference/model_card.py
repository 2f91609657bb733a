"""What a model folder says of itself, so that it can be used far from its study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from bagflow.cohort.settings import Variable
from bagflow.errors import InputError
from bagflow.mil.catalogue import MODELS
from bagflow.mil.io import CARD, read_card
from bagflow.mil.settings import Airs
from bagflow.readers.feature_files.modality import flattened
from bagflow.readers.preprocessing import Preprocessing
from bagflow.tasks import AnyTask
from bagflow.utils.settings import Settings

FAR_FACTOR = 1.5
"""A sample lies far outside the training data beyond this distance."""
ELLIPSOID = "training_data.safetensors"


class Decision(Settings):
    """A summary for the reader. Each fold's file holds the numbers that are used."""

    threshold: float | None = None
    """Of two classes, the probability of the last above which it is called."""


class Sphere(Settings):
    """Where the training features lie, as folders of format 1 say it. Later ones hold ELLIPSOID."""

    centre: tuple[float, ...]
    spread: float
    farthest: float


class TrainingData(Settings):
    """Enough to recognise a training sample or patient. It holds no id, path or features."""

    fingerprints: tuple[str, ...]
    patients: tuple[str, ...] = ()
    """Slow hashes of the patients' ids, if the sheet named its patients."""
    salt: str = ""
    sphere: Sphere | None = None


class CohortSize(Settings):
    """The study that trained and tested the model."""

    patients: int
    bags: int
    counts: dict[str, int]
    """The bags of each class, or those with an event."""


class CovariateReading(Settings):
    """How a new table's column is read as the study's was."""

    variable: Variable
    values: tuple[str | float, ...]
    """The categories that several patients had, or the rounded 5th, 50th and 95th percentiles."""


class Estimate(Settings):
    """A held-out metric with its 95% interval. None stands for undefined."""

    value: float | None
    ci_low: float | None
    ci_high: float | None


class ModelCard(Settings):
    format_version: int
    bagflow: str
    model: str
    target: str | None = None
    """The name of the target, in a study that has `targets`."""
    task: AnyTask
    covariates: tuple[str, ...] = ()
    """The clinical columns that the model needs."""
    covariate_readings: dict[str, CovariateReading] = Field(default_factory=dict)
    cohort: CohortSize | None = None
    performance: dict[str, Estimate] = Field(default_factory=dict)
    decision: Decision
    bag: Literal["patient", "sample"]
    cutting: Preprocessing
    preprocessing: dict[str, dict[str, Any]]
    tile_side: tuple[float, float | None] | None = None
    """Of CLAM's files, which state no scale: a tile's side in level-0 pixels, and the pixel size if known."""
    airs: Airs | None
    synthetic: bool
    folds: tuple[str, ...]
    training_data: TrainingData
    checksums: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            card = cls.model_validate(read_card(folder))
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(f"{folder / CARD} is damaged at `{where}`. Copy the model again.") from error
        if card.model not in MODELS.names:
            raise InputError(
                f"{folder} holds the model `{card.model}`. Install the package that provides it."
            )
        return card

    def refuse_others(self, made: Mapping[str, dict[str, Any]]) -> None:
        """Raise InputError unless each sample's features were made as the model's were."""
        ours = flattened(self.preprocessing)
        problems: dict[str, str] = {}
        for name, theirs in zip(made, map(flattened, made.values()), strict=True):
            for key in sorted(ours.keys() | theirs.keys()):
                if ours.get(key) != theirs.get(key):
                    problem = f"`{key}` is {theirs.get(key, 'not stated')}, not {ours.get(key, 'unstated')}"
                    problems.setdefault(problem, name)
        if problems:
            raise InputError(
                "These features were not made as the model's were, so its answers would mean nothing:",
                *(f"  {name}: {problem}" for problem, name in problems.items()),
            )
