"""The whole config: one model that validates it, and from which config.yaml and its schema are written."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, PositiveInt, ValidationError, model_validator

from bagflow.cohort.settings import ClinicalTable, SheetSettings, Target, Variable
from bagflow.errors import InputError
from bagflow.features.encoders.weights import download_name
from bagflow.features.settings import EncoderSettings
from bagflow.mil.settings import Airs, ModelName, Training
from bagflow.readers.ct.settings import CT
from bagflow.readers.feature_files.settings import Imported
from bagflow.readers.slides.settings import Tiling
from bagflow.tables.settings import Benchmarks

RESULTS = Path("results")
RESERVED = ("demo", "benchmarks")


class Config(SheetSettings):
    study: str | None = None
    """Results go to results/<study>/. By default <the sheet's folder>-<the sheet's name>."""
    demo: Literal["slides", "ct"] = "slides"
    """Which generated cohort runs when there is no sheet."""
    store: Path = RESULTS / "_store"
    """Where masks, features and weights are kept. Studies that share it never compute them twice."""
    models: list[ModelName] = Field(default=["ensemble", "dsmirl", "linear"], min_length=1)
    """The models to train, all on the same folds. The first leads the report."""
    paper: Literal["camelyon16"] | None = None
    """camelyon16: show the DSMIRL paper's figures for that data set beside the study's own."""
    max_excluded: float = Field(default=0.25, ge=0, le=1)
    """Training refuses to start if more than this share of the labelled samples is excluded."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto: a GPU if there is one."""
    shards: PositiveInt | None = None
    """How many jobs share the tiling and the extraction. By default about one for 100 samples."""
    tiling: Tiling = Tiling()
    """How slides are cut into tiles."""
    ct: CT = CT()
    """How CT volumes are cut into slices or patches."""
    encoder: EncoderSettings = EncoderSettings()
    """The network that turns an instance into features."""
    imported: Imported = Imported()
    """For a sheet of feature files from CLAM, TRIDENT or STAMP, which needs no slides and no encoder."""
    airs: Airs = Airs()
    """How DSMIRL selects a bag's representatives."""
    training: Training = Training()
    """How every model is trained."""
    benchmarks: Benchmarks = Benchmarks()
    """The `benchmarks` target, which compares methods on tables of bags."""

    @model_validator(mode="after")
    def _study_names_a_folder_of_its_own(self) -> Self:
        if self.study is not None and not re.fullmatch(r"[^\W_][\w.-]{0,99}", self.study):
            raise ValueError("`study` starts with a letter or digit, and holds only those, `.`, `_` and `-`")
        if self.samples and self.name.lower() in RESERVED:
            raise ValueError(f"the study name `{self.name}` is reserved; choose another `study`")
        return self

    @property
    def name(self) -> str:
        if self.study or not self.samples:
            return self.study or "demo"
        sheet = self.samples.expanduser().resolve()
        return re.sub(r"[^\w.-]+", "_", f"{sheet.parent.name}-{sheet.stem}").lstrip("._-")[-100:] or "study"

    @property
    def folder(self) -> Path:
        return RESULTS / self.name

    @property
    def sheet(self) -> Path:
        """The user's, or the one that the demo generates."""
        return self.samples or self.folder / f"synthetic-{self.demo}" / "samples.csv"

    @property
    def demo_survival(self) -> "Config | None":
        """The second question that the demo asks of its slides, as a target beside its classes."""
        if self.samples or self.targets or self.demo != "slides":
            return None
        survival = Target(task="survival", time=["months"], event="status", unit="months", horizon=24)
        clinical = ClinicalTable(path=self.sheet.with_name("clinical.csv"))
        asked = {
            "targets": {"survival": survival},
            "clinical": clinical,
            "covariates": [Variable(column="age")],
        }
        return self.model_copy(update={**asked, "models": ["linear"], "negative": None, "positive": None})

    @property
    def download(self) -> Path:
        """Where the store keeps the encoder's published weights."""
        return self.store.expanduser() / "weights" / download_name(self.encoder.name)

    @property
    def weights(self) -> Path:
        return self.encoder.weights.expanduser() if self.encoder.weights else self.download


def load_config(given: Mapping[str, Any]) -> Config:
    """Raises InputError with every problem."""
    try:
        return Config.model_validate(given)
    except ValidationError as failure:
        raise InputError(*map(_problem, failure.errors())) from failure


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a config file, without validating its keys."""
    try:
        given = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise InputError(f"The config {path} cannot be opened: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(given, dict):
        raise InputError(f"{path} is not a config. Write `key: value` lines.")
    return given


def _problem(error: Mapping[str, Any]) -> str:
    where = ".".join(str(part) for part in error["loc"] if str(part).isidentifier())
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    else:
        message = f"{error['msg']} (given: {error['input']!r:.60})"
    return f"Config, `{where}`: {message}" if where else f"Config: {message}"
