"""The keys of the config that concern the sheet, the clinical table and the folds."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from bagflow.cohort.shorthands import (
    Classes,
    ClassName,
    Headings,
    Pattern,
    Share,
    Values,
    Wanted,
    as_list,
    short_for,
)
from bagflow.utils.settings import Settings

Column = Literal[
    "path", "label", "sample_id", "patient_id", "split", "fold", "site", "mpp", "annotation", "roi", "series"
]
Unit = Literal["days", "weeks", "months", "years"]


_KEYS_OF_TASK = {
    "classification": {"column", "classes", "negative", "positive", "sensitivity", "prevalence"},
    "ordinal": {"column", "classes"},
    "regression": {"column"},
    "survival": {"time", "start", "end", "date_order", "event", "event_values", "unit", "horizon"},
}


class Target(Settings):
    """One outcome to predict, and the columns that hold it."""

    task: Literal["classification", "ordinal", "regression", "survival"] = "classification"
    column: str | None = None
    """The heading of the column that holds the class, the grade or the number."""
    classes: Classes = Field(default_factory=dict)
    """The classes, or each class with the values that mean it. Grades are listed from lowest to highest."""
    missing: Values = Field(default_factory=list)
    """Values that mean that the outcome is not known, beside the usual words for it."""
    negative: ClassName | None = None
    positive: ClassName | None = None
    sensitivity: Share | None = None
    prevalence: Share | None = None
    time: Headings = Field(default_factory=list, max_length=2)
    """The column of follow-up times, or two: the time of the event, and that of the last follow-up."""
    start: str | None = None
    """In place of `time`: the column of dates on which follow-up starts."""
    end: Headings = Field(default_factory=list, max_length=2)
    """The column of dates on which it ends, or two: the date of the event, and that of the last follow-up."""
    date_order: Literal["dmy", "mdy"] | None = None
    """How to read a date such as 03/04/2020."""
    event: str | None = None
    """The column that says whether the event happened."""
    event_values: Values = Field(default_factory=list)
    """The values of that column that mean an event. Any other means censored."""
    unit: Unit | None = None
    """The unit of `time` and `horizon`."""
    horizon: PositiveFloat | None = None
    """The time by which the probability of the event is predicted and judged."""

    @property
    def headings(self) -> list[str]:
        """The columns that the outcome is read from."""
        return [
            heading for heading in (self.column, *self.time, self.start, *self.end, self.event) if heading
        ]

    @model_validator(mode="after")
    def _keys_suit_the_task(self) -> Self:
        given = {key for key, value in self if value} - {"task", "missing"}
        if foreign := sorted(given - _KEYS_OF_TASK[self.task]):
            suited = next(task for task, keys in _KEYS_OF_TASK.items() if foreign[0] in keys)
            raise ValueError(f"`{foreign[0]}` is for `task: {suited}`, and this task is {self.task}")
        if self.task != "survival" and not self.column:
            raise ValueError("name the `column` that holds the outcome")
        timing = given & {"time", "start", "end"}
        if self.task == "survival" and not (self.event and timing in ({"time"}, {"start", "end"})):
            raise ValueError("survival needs `event`, and either `time` or the dates `start` and `end`")
        if self.task == "ordinal" and len(self.classes) < 2:
            raise ValueError("list the grades from lowest to highest, as in `classes: [G1, G2, G3]`")
        return self


class Variable(Settings):
    """A covariate or a subgroup."""

    column: str
    name: str | None = None
    """What results call it. By default its heading."""
    type: Literal["number", "category"] | None = None
    """By default a column of numbers is a number, and any other a category."""
    classes: Classes = Field(default_factory=dict)
    """The categories, each with the values that mean it."""
    cuts: Annotated[list[float], BeforeValidator(as_list)] = Field(default_factory=list)
    """The numbers at which each next group starts."""
    missing: Values = Field(default_factory=list)
    """Values that mean that it is not known, beside the usual words for it."""

    @model_validator(mode="before")
    @classmethod
    def _names_its_column(cls, given: Any) -> Any:
        if isinstance(given, dict) and not given.keys() & cls.model_fields:
            raise ValueError("list headings, or sections such as `{column: Age, cuts: [65]}`")
        return given

    @model_validator(mode="after")
    def _has_one_reading(self) -> Self:
        if self.classes and (self.cuts or self.type == "number"):
            raise ValueError("`classes` is for categories, and cannot stand beside `cuts` or `type: number`")
        return self


Variables = Annotated[list[Annotated[Variable, short_for("column")]], BeforeValidator(as_list)]


class ClinicalTable(Settings):
    path: Path
    patient_id: str | None = None
    """The heading of the column that names the patient, if it is not recognised."""
    worksheet: str | None = None
    """Which worksheet to read, if several have the columns."""


Clinical = Annotated[ClinicalTable, short_for("path")]


class ExternalCohort(Settings):
    """A cohort that is only predicted. It is read with the study's targets, covariates and columns."""

    samples: Path
    clinical: Clinical | None = None
    slides: Path | None = None
    columns: dict[Column, str] = Field(default_factory=dict)
    headings: dict[str, str] = Field(default_factory=dict)
    """Its headings where they differ from those that the study names, as in {Age: age_at_diagnosis}."""
    where: dict[str, Wanted] = Field(default_factory=dict)
    without: dict[str, Wanted] = Field(default_factory=dict)
    patient_pattern: Pattern | None = None
    decimal: Literal[".", ","] | None = None
    separate_ids: bool = False
    """Whether it numbers its patients on its own, so that an id that the study has too is someone else."""


class Evaluation(Settings):
    folds: int = Field(default=5, ge=2)
    """Folds of cross-validation over patients. A `split` or `fold` column in the sheet replaces them."""
    splits: Annotated[list[Path], BeforeValidator(as_list)] = Field(default_factory=list)
    """Folds made elsewhere: an earlier study's folds.csv, or CLAM's or TransMIL's files or their folder."""
    hold_out: Literal["patients", "sites"] = "patients"
    """sites: each `site` of the sheet is a fold, tested by a model that was trained on the other sites."""
    repeats: int = Field(default=1, ge=1)
    """How many times to repeat it all, with other folds and other starting weights."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Decides the folds and the starting weights."""
    validation: float = Field(default=0.2, gt=0, le=0.5)
    """The share of a fold's training patients in each inner fold, which chooses epochs and thresholds."""
    sensitivity: Share | None = None
    """For screening with two classes: the share of positive patients that the call must find, as in 0.95."""
    prevalence: Share | None = None
    """The share of positive patients where the model will be used. By default that of the cohort."""


class SheetSettings(Settings):
    samples: Path | None = None
    """The sheet (CSV, TSV or xlsx): one row a slide or volume. Without one, the demo runs."""
    slides: Path | None = None
    """The folder to search, with its subfolders, for a sheet that names slides by `slide_id`, not `path`."""
    clinical: Clinical | None = None
    """A table with one row a patient, to join to the sheet: its path, or {path: ..., patient_id: HEADING}."""
    columns: dict[Column, str] = Field(default_factory=dict)
    """Your sheet's headings where they differ from ours, as in {label: Diagnosis, patient_id: MRN}."""
    patient_pattern: Pattern | None = None
    """Without a patient column: a regular expression for the part of a sample's name that is its patient."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a column of numbers such as 1,234 that can be read in two ways."""
    where: dict[str, Wanted] = Field(default_factory=dict)
    """Keep only the rows with these values, as in {Site: [Leeds, Oslo]}. Either table may have the column."""
    without: dict[str, Wanted] = Field(default_factory=dict)
    """Drop the rows with these values, as in {Specimen: [biopsy]}."""
    bag: Literal["patient", "sample"] = "patient"
    """What a label describes: all of a patient's samples together, or each sample alone."""
    negative: ClassName | None = None
    """The class with no finding, if there is one. Names such as 0, no and normal are recognised."""
    positive: ClassName | None = None
    """Of two classes, the one to find; the other is then negative. Names such as 1 and yes are recognised."""
    lesion_classes: Values = Field(default_factory=list)
    """The classes of an annotation that outline the lesion, or a mask's values. By default, such as Tumor."""
    targets: dict[str, Annotated[Target, short_for("column")]] = Field(default_factory=dict)
    """What to predict in place of `label`, by name, as in {age: {task: regression, column: Age}}."""
    covariates: Variables = Field(default_factory=list)
    """Columns for a clinical model, with which the images are compared and combined, as in [Age, Stage]."""
    subgroups: Variables = Field(default_factory=list)
    """Columns by which results are broken down, as in [Sex, {column: Age, cuts: [65]}]."""
    external: dict[str, Annotated[ExternalCohort, short_for("samples")]] = Field(default_factory=dict)
    """Cohorts that every model is tested on, by name, as in {oslo: {samples: oslo/slides.csv}}."""
    evaluation: Evaluation = Evaluation()
    """How patients are held out."""

    @field_validator("targets", "external")
    @classmethod
    def _names_can_be_folders(cls, named: dict[str, Any]) -> dict[str, Any]:
        _check_folder_names(named)
        return named

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.targets and (self.negative or self.positive):
            raise ValueError("with `targets`, give `negative` and `positive` inside the target they describe")
        if self.clinical and not self.samples:
            raise ValueError(
                "`clinical` is joined to a sheet of slides: name that as `samples`. For files that are named "
                "after their patients, name the clinical table as `samples` and their folder as `slides`"
            )
        return self


def _check_folder_names(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(r"[^\W_][\w.-]{0,59}(?<!\.)", name):
            raise ValueError(
                f"`{name[:80]}` becomes a folder's name, so it starts with a letter or digit and holds "
                "at most 60 of those, `.`, `_` and `-`"
            )
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise ValueError(f"`{other}` and `{name}` would be one folder on some disks; rename one")
