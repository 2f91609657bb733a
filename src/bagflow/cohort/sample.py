"""What a sheet says, once it has been read."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from bagflow.tasks import AnyTask
from bagflow.utils.settings import Settings

Role = Literal["train", "val", "test"]
Split = dict[str, Role]
"""Each patient's role in one fold."""


class ImageSource(Settings):
    """The columns of a row that shape its features. Paths are absolute."""

    path: Path
    mpp: float | None = None
    roi: Path | None = None
    series: str | None = None


class Sample(Settings):
    """One row. `bag_id` is the patient's id or the sample's, as the config's `bag` asks."""

    sample_id: str
    patient_id: str
    bag_id: str
    scan: ImageSource
    label: str | float | None = None
    """The name of a class or a grade, or the number of a regression."""
    time: float | None = None
    """For survival: the time to the event, or to the last follow-up."""
    event: bool | None = None
    clinical: dict[str, str | float | None] = Field(default_factory=dict)
    """The covariates and subgroups by name: a float for a number, a str for a category, None if unknown."""
    split: Role | None = None
    site: str | None = None
    annotation: Path | None = None
    lesion_classes: tuple[str, ...] = ()
    """The classes of the annotation that outline the lesion, if the config names them."""

    @property
    def has_outcome(self) -> bool:
        """Whether the sample can be trained on and tested."""
        return self.label is not None or self.time is not None


class PatientFlow(Settings):
    """How many of the sheet's patients were left out before any image was read. Each has one reason."""

    listed: int = 0
    """The patients of the sheet."""
    listed_samples: int = 0
    dropped: int = 0
    """Those of whom `where` and `without` kept no sample."""
    unmatched: int = 0
    """Those who are left out for want of a row in the clinical table."""
    without_outcome: int = 0
    """The others whose outcome is not known."""
    without_samples: int = 0
    """The patients of the clinical table who have no sample. They are not among the listed."""

    @property
    def eligible(self) -> int:
        """The patients who have a sample and an outcome."""
        return self.listed - self.dropped - self.unmatched - self.without_outcome


class Cohort(Settings):
    """Samples in order of id, so that the order of the sheet's rows decides nothing."""

    samples: tuple[Sample, ...]
    task: AnyTask
    covariates: tuple[str, ...] = ()
    """The keys of `Sample.clinical` that the clinical model learns from."""
    subgroups: tuple[str, ...] = ()
    """The keys of `Sample.clinical` by which results are broken down. Their values are never numbers."""
    flow: PatientFlow | None = None
    patients_assumed: bool = False
    """Whether nothing named the patients, so that each sample was taken for one."""
    separate_ids: bool = False
    """Whether a patient with the id of one that a model learnt from is known to be someone else."""
    splits: tuple[tuple[Split, ...], ...] = ()
    """The folds of each repeat, if the user gave them in a `fold` column or in files."""

    @field_validator("task", mode="before")
    @classmethod
    def _classes_by_default(cls, task: Any) -> Any:
        """Studies that were stored before there were other tasks name no kind."""
        return {"kind": "classification", **task} if isinstance(task, dict) else task

    @property
    def with_outcome(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.has_outcome]

    def subset(self, samples: Iterable[Sample]) -> Self:
        """Return the same cohort with just these samples."""
        return self.model_copy(update={"samples": tuple(samples)})
