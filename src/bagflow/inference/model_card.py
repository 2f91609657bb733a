"""What a model folder says of itself, so that it can be used far from its study."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from bagflow.errors import InputError
from bagflow.mil.io import CARD, read_card
from bagflow.mil.settings import Airs, ModelName
from bagflow.readers.feature_files.modality import flattened
from bagflow.readers.preprocessing import Preprocessing
from bagflow.tasks.classification import Classification
from bagflow.utils.settings import Settings

FAR_FACTOR = 1.5
"""A sample lies far outside the training data at this many times the distance of its oddest sample."""


class Decision(Settings):
    """Fixed before training. The loss weighs the classes alike, so no threshold is tuned."""

    folds: Literal["mean of probabilities"] = "mean of probabilities"
    rule: Literal["highest probability"] = "highest probability"
    threshold: float | None
    """What the rule comes to for two classes."""


class TrainingData(Settings):
    """Enough to recognise a training sample, or a stranger. No id, path or single sample's features."""

    fingerprints: tuple[str, ...]
    centre: tuple[float, ...]
    """The mean of the samples' mean features."""
    spread: float
    """The root mean square distance of an instance from the centre."""
    farthest: float

    @classmethod
    def of(cls, fingerprints: Iterable[str], bags: Iterable[NDArray[np.float16]]) -> Self:
        sizes, means, squares = zip(*((len(bag), *_moments(bag)) for bag in bags), strict=True)
        centre = np.mean(means, axis=0)
        spread = float(np.sqrt(max(np.mean(squares) - centre @ centre, 1e-12)))
        # Each sample's distance from the centre of the others, as a new sample would be measured.
        others = len(means) / max(len(means) - 1, 1)
        farthest = max(
            _distance(others * (mean - centre) / spread, size)
            for size, mean in zip(sizes, means, strict=True)
        )
        return cls(
            fingerprints=tuple(sorted(set(fingerprints))),
            centre=centre.tolist(),
            spread=spread,
            farthest=max(farthest, 1 / np.sqrt(np.median(sizes))),
        )

    def distance(self, bag: NDArray[np.float16]) -> float:
        """Of the bag's mean from the centre. 1 is as far as the oddest training sample."""
        offset = (bag.mean(0, dtype=np.float64) - self.centre) / self.spread
        return _distance(offset, len(bag)) / self.farthest


def _moments(bag: NDArray[np.float16]) -> tuple[NDArray[np.float64], float]:
    return bag.mean(0, dtype=np.float64), float(np.einsum("ij,ij", bag, bag, dtype=np.float64)) / len(bag)


def _distance(offset: NDArray[np.float64], instances: int) -> float:
    """Less what chance adds to the mean of few instances."""
    return float(np.sqrt(max(float(offset @ offset) - 1 / instances, 0)))


class ModelCard(Settings):
    format_version: int
    bagflow: str
    model: ModelName
    classes: Classification
    decision: Decision
    bag: Literal["patient", "sample"]
    cutting: Preprocessing
    preprocessing: dict[str, dict[str, Any]]
    airs: Airs | None
    synthetic: bool
    folds: tuple[str, ...]
    training_data: TrainingData

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            card = cls.model_validate(read_card(folder))
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(f"{folder / CARD} is damaged at `{where}`. Copy the model again.") from error
        return card

    def refuse_others(self, made: Mapping[str, dict[str, Any]]) -> None:
        """Raises InputError unless each sample's features were made as the model's were."""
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
