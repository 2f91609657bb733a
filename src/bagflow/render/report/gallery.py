"""The cases that the report shows, and links to all the others."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from PIL import Image

from bagflow.render.pages import embedded
from bagflow.study.paths import LINKS, ResultPaths
from bagflow.study.study import Study

CASES_IN_A_GROUP = 6
HEATMAP_PX = 1300

Case = dict[str, Any]
"""A bag's row of predictions, with its `confidence` and each sample's heatmap in `files`."""


@dataclass(frozen=True)
class Gallery:
    groups: dict[str, list[Case]]
    """These cases also have a `picture`, of the sample `shown`."""
    everyone: list[Case]


def gallery(paths: ResultPaths, predictions: pd.DataFrame, study: Study, seed: int) -> Gallery:
    """From one model's first repeat."""
    classes, model = study.cohort.task, predictions["model"].iloc[0]
    bags = predictions.assign(
        confidence=predictions[[f"p_{name}" for name in classes.names]].max(axis=1),
        wrong=predictions["label"] != predictions["predicted"],
        negative=predictions["label"] == classes.negative,
        files=[
            {s.sample_id: LINKS.heatmap(model, s.sample_id).as_posix() for s in study.bags[bag]}
            for bag in predictions["bag_id"]
        ],
    )
    # Each kind of outcome takes its turn, findings before their absence, and the most confident first.
    bags["turn"] = bags.groupby(["label", "predicted"])["confidence"].rank(method="first", ascending=False)
    bags = bags.sort_values(["turn", "negative"])
    errors, successes = (bags[bags["wrong"] == wrong][:CASES_IN_A_GROUP] for wrong in (True, False))
    rest = bags.drop([*errors.index, *successes.index])
    groups = {
        "Most confident successes": successes.to_dict("records"),
        "Most confident errors": errors.to_dict("records"),
        "Drawn at random from the rest": rest.sample(frac=1, random_state=seed)[:CASES_IN_A_GROUP].to_dict(
            "records"
        ),
    }
    _add_pictures([case for cases in groups.values() for case in cases], paths, model)
    return Gallery(groups, bags.sort_values(["wrong", "confidence"], ascending=False).to_dict("records"))


def _add_pictures(cases: list[Case], paths: ResultPaths, model: str) -> None:
    """Of a bag's several samples, the one with its most suspicious instance."""
    wanted = [("repeat", "=", 0), ("sample_id", "in", [name for case in cases for name in case["files"]])]
    instances = pd.read_parquet(paths.instances(model), columns=["sample_id", "probability"], filters=wanted)
    highest = instances.groupby("sample_id")["probability"].max()
    for case in cases:
        case["shown"] = highest[list(case["files"])].idxmax()
        case["picture"] = embedded(Image.open(paths.folder / case["files"][case["shown"]]), HEATMAP_PX)
