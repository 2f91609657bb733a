"""The list of cases that the page shows, in the report's words and order."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from bagflow.cohort.sample import Sample
from bagflow.evaluation.tables import model_info
from bagflow.render.layers import REPRESENTATIVE_COLOUR, Layer, layers_of
from bagflow.render.outcomes import outcomes_of
from bagflow.render.wording import Nouns
from bagflow.utils.wording import plural
from bagflow.viewer.folders import ResultFolder
from bagflow.viewer.pseudonyms import Names

ATTENTION = Layer("attention", "Attention, as a rank", "most attention")
"""Raw attention is near 0 almost everywhere, so its rank is shown."""
JUDGEMENTS = ("Plausible", "Implausible")
"""The verdicts on a task that has no classes."""

Record = dict[str, Any]


def model_title(model: str) -> str:
    return model_info(model).title or model


def overlay_layers(folder: ResultFolder, model: str) -> list[Layer]:
    if not (scoring := folder.overlay_model(model)):
        return []
    return layers_of(folder.study.cohort.task) + [ATTENTION] * model_info(scoring).learns_attention


def describe_model(folder: ResultFolder, model: str) -> Record:
    """Give the words, layers and verdicts that all of a model's cases share."""
    study, scoring = folder.study, folder.overlay_model(model)
    nouns = Nouns.of(study)
    return {
        "nouns": asdict(nouns) | {"samples": plural(nouns.sample), "tiles": plural(nouns.tile)},
        "isCt": study.preprocessing.kind == "volume",
        "hasPixels": study.preprocessing.modality.has_pixels,
        "hasClasses": bool(study.cohort.task.classes),
        "hasGroups": study.cohort.task.kind != "regression",
        "synthetic": study.synthetic,
        "scoredBy": scoring and model_title(scoring),
        "layers": [
            asdict(layer) | {"colours": layer.colours.ravel().tolist()}
            for layer in overlay_layers(folder, model)
        ],
        "representativeColour": REPRESENTATIVE_COLOUR,
        "verdicts": [*(study.cohort.task.classes or JUDGEMENTS), "Unsure", "Not assessable"],
    }


def list_cases(folder: ResultFolder, rows: pd.DataFrame, names: Names) -> Iterator[tuple[Sample, Record]]:
    """Yield each sample with its entry: the predicted in the order of `rows`, then the others."""
    study, outcomes = folder.study, outcomes_of(folder.study.cohort.task)
    bags = study.bags if "fold" in rows else study.every_bag
    known, answers = outcomes.outcomes(rows), outcomes.answers(rows)
    others = {sample.sample_id: sample for sample in study.cohort.samples}

    def named(sample: Sample) -> Record:
        own_patient = sample.patient_id != sample.sample_id
        return {"id": names.sample(sample), "patient": names.patient(sample) if own_patient else ""}

    for number, row in enumerate(rows.to_dict("records")):
        prediction = {
            "outcome": known[number],
            "answers": [[heading, texts[number]] for heading, texts in answers.items()],
            "remark": row["remark"],
            "wrong": bool(row["error"] > 0),
            "warnings": row["warnings"],
            "origin": f"held out in fold {row['fold']}" if "fold" in row else "mean of its folds",
            "together": len(bags[row["bag_id"]]),
        }
        for sample in sorted(bags[row["bag_id"]], key=names.sample):
            yield others.pop(sample.sample_id), named(sample) | prediction
    for sample in sorted(others.values(), key=lambda s: (s.sample_id in study.excluded, names.sample(s))):
        if reason := study.excluded.get(sample.sample_id):
            yield sample, named(sample) | {"remark": "Excluded", "excluded": names.message(reason, "")}
        else:
            yield sample, named(sample) | {"remark": "Not predicted"}
