"""What a sheet says, once it has been read."""

from pathlib import Path
from typing import Literal

from bagflow.tasks.classification import Classification
from bagflow.utils.settings import Settings

Role = Literal["train", "val", "test"]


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
    label: str | None = None
    split: Role | None = None
    site: str | None = None
    annotation: Path | None = None


class Cohort(Settings):
    """Samples in order of id, so that the order of the sheet's rows decides nothing."""

    samples: tuple[Sample, ...]
    task: Classification
