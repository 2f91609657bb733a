"""A prediction's files and requests: a study's own up to its features, made as the model's were."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from bagflow.cohort.labels import label_key
from bagflow.cohort.sample import Cohort
from bagflow.cohort.sheet import ParsedSheet, read_sheet
from bagflow.config import load_config
from bagflow.errors import InputError
from bagflow.inference.model_card import ModelCard
from bagflow.readers.feature_files.modality import UNKNOWN
from bagflow.stages import requests
from bagflow.study.intake import Intake, take_in
from bagflow.study.manifest import Plan
from bagflow.study.study import Preprocessing
from bagflow.tasks.classification import Classification
from bagflow.utils.files import digest
from bagflow.utils.settings import Settings
from bagflow.utils.wording import quoted

ABOUT_TRAINING = ("neither trained on nor tested", "are treated alike")
"""Notes on a sheet that mean nothing here."""


class PredictionPlan(Plan):
    """`settings` are a config's, with the model's folder as `model` and the results' as `out`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        given = dict(settings)
        if not (given.get("model") and given.get("out") and given.get("samples")):
            raise InputError("A prediction needs `model`, `samples` and `out`. Use `bagflow predict`.")
        self.model, out = Path(given.pop("model")), Path(given.pop("out"))
        self.card = card = ModelCard.read(self.model)
        config, encoder = load_config(given | {"study": "prediction"}), card.preprocessing["encoder"]
        fixed: dict[str, Any] = {"tiling": card.cutting.tiling, "ct": card.cutting.ct, "bag": card.bag}
        fixed |= {"models": [card.model], "negative": None, "positive": None}
        if trained_on := card.cutting.imported:
            fixed["imported"] = config.imported.model_copy(
                update={"encoder": config.imported.encoder or trained_on.encoder}
            )
        else:
            own = {"name": encoder["name"], "sha256": encoder["weights_sha256"]}
            fixed["encoder"] = config.encoder.model_validate(config.encoder.model_dump() | own)
        super().__init__(config.model_copy(update=fixed), out)

    def _fixed(self) -> dict[str, Settings]:
        return {}

    @cached_property
    def intake(self) -> Intake:
        reading, card = read_sheet(self.config), self.card
        cohort, problems = _relabelled(reading.cohort, card.classes)
        notes = [note for note in reading.notes if not any(words in note for words in ABOUT_TRAINING)]
        encoder, imported = card.preprocessing["encoder"]["name"], card.cutting.imported
        if imported and encoder in (imported.encoder, UNKNOWN):
            notes.append(f"A file that names no encoder is taken to be from the model's ({encoder}).")
        intake = take_in(self.config, reading=ParsedSheet(cohort, reading.problems + problems, notes))
        given, wanted = _kind(intake.study.preprocessing), _kind(card.cutting)
        if cohort.samples and given != wanted:
            intake.problems.append(f"The model was trained on {wanted}, and cannot be applied to {given}.")
        return Intake(intake.study, intake.problems, [], intake.n_bytes)

    @cached_property
    def stages(self) -> dict[str, Settings]:
        """What follows extraction, in order."""
        folder, model = self.folder, self.card.model
        stamp = digest([(file.name, file.stat().st_mtime_ns) for file in sorted(self.model.iterdir())])
        predict = requests.Predict(folder=folder, model=self.model, stamp=stamp, device=self.config.device)
        return {
            "collect": requests.Collect(
                folder=folder, study=self.intake.study, receipts=self.receipts("extract")
            ),
            "score": predict,
            "heatmaps": requests.Heatmaps(folder=folder, model=model),
            "validate": predict,
        }

    @cached_property
    def sample_requests(self) -> dict[str, str]:
        wanted = self.stages | self._shard_requests()
        return {name: self.files.add(name, request) for name, request in wanted.items()}


def _kind(preprocessing: Preprocessing) -> str:
    if preprocessing.imported:
        return "another tool's feature files"
    return "slides" if preprocessing.kind == "slide" else "CT volumes"


def _relabelled(cohort: Cohort, classes: Classification) -> tuple[Cohort, list[str]]:
    """In the model's spelling and order, whichever classes the sheet has. With any problem."""
    names = {label_key(name): name for name in classes.names}
    samples = [
        s.model_copy(update={"label": s.label and names.get(label_key(s.label))}) for s in cohort.samples
    ]
    problems = []
    if foreign := [name for name in cohort.task.names if label_key(name) not in names]:
        problems.append(
            f"The model knows the classes {quoted(classes.names)}, but not {quoted(foreign)}. "
            "Use its names in the sheet, or leave those labels empty."
        )
    return Cohort(samples=tuple(samples), task=classes), problems
