"""The keys of the config that concern the sheet and the folds."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from bagflow.utils.settings import Settings

Column = Literal[
    "path", "label", "sample_id", "patient_id", "split", "site", "mpp", "annotation", "roi", "series"
]
# YAML reads `yes` and `no` as booleans. They match a sheet's yes/no and true/false alike.
ClassName = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, bool) else given)]


class SheetSettings(Settings):
    samples: Path | None = None
    """The sheet (CSV, TSV or xlsx): one row a slide or volume. Without one, the demo runs."""
    slides: Path | None = None
    """The folder to search, with its subfolders, for a sheet that names slides by `slide_id`, not `path`."""
    columns: dict[Column, str] = Field(default_factory=dict)
    """Your sheet's headings where they differ from ours, as in {label: Diagnosis, patient_id: MRN}."""
    bag: Literal["patient", "sample"] = "patient"
    """What a label describes: all of a patient's samples together, or each sample alone."""
    negative: ClassName | None = None
    """The class with no finding, if there is one. Names such as 0, no and normal are recognised."""
    positive: ClassName | None = None
    """Of two classes, the one that metrics are about. Names such as 1, yes and tumour are recognised."""


class Evaluation(Settings):
    folds: int = Field(default=5, ge=2)
    """Folds of cross-validation over patients. A `split` column in the sheet replaces them."""
    hold_out: Literal["patients", "sites"] = "patients"
    """sites: each `site` of the sheet is a fold, tested by a model that was trained on the other sites."""
    repeats: int = Field(default=1, ge=1)
    """How many times to repeat it all, with other folds and other starting weights."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Decides the folds and the starting weights."""
    validation: float = Field(default=0.2, gt=0, le=0.5)
    """The share of each fold's training patients that is set aside to choose the epoch."""
