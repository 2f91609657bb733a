"""The report's list of cases, with as large a heatmap for each sample as an e-mail has room for."""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from bagflow.render.layers import layers_of
from bagflow.render.pages import Picture
from bagflow.render.report.cases import featured_cases, ordered_cases
from bagflow.render.results import Results
from bagflow.render.slide import maps_only
from bagflow.study.paths import LINKS

FULL_PX, LEGIBLE_PX, THUMBNAIL_PX, MIN_PX = 1300, 1000, 700, 400
ROOM_BYTES = 14_000_000
"""For all of a page's heatmaps. With the rest of the page, that passes the usual limit of 25 MB an e-mail."""
FULL_SIZE_UP_TO = 150
"""More heatmaps are shrunk even if they would fit, since encoding them would take long."""


@dataclass(frozen=True)
class Case:
    patient_id: str
    samples: list[str]
    outcome: str
    answers: list[str]
    summary: str
    remark: str
    is_error: bool
    warnings: list[str]

    @property
    def is_one_sample(self) -> bool:
        return self.samples == [self.patient_id]


@dataclass(frozen=True)
class Heatmap:
    number: int
    """Its place in the list of cases, which names it in links."""
    sample_id: str
    case: Case
    file: str
    picture: Picture

    @property
    def is_reduced(self) -> bool:
        return max(self.picture.width, self.picture.height) < LEGIBLE_PX


@dataclass(frozen=True)
class Gallery:
    headings: list[str]
    """Of the cases' answers."""
    cases: list[Case]
    heatmaps: dict[str, Heatmap]
    """By sample, in the order of the cases. It lacks the last ones if they found no room."""
    featured: dict[str, list[Heatmap]]

    @property
    def others(self) -> list[Heatmap]:
        """The heatmaps that only the list of cases opens."""
        shown = {heatmap.number for group in self.featured.values() for heatmap in group}
        return [heatmap for heatmap in self.heatmaps.values() if heatmap.number not in shown]

    @property
    def missing(self) -> int:
        """How many heatmaps found no room."""
        return sum(len(case.samples) for case in self.cases) - len(self.heatmaps) if self.heatmaps else 0


def gallery(results: Results, seed: int = 0, threshold: float | None = None) -> Gallery:
    rows, words = ordered_cases(results, threshold), results.outcomes
    answers = words.answers(rows)
    columns = words.outcomes(rows), zip(*answers.values(), strict=True), words.summaries(rows)
    cases = {
        row.bag_id: Case(
            patient_id=results.study.patient_of[row.bag_id],
            samples=[sample.sample_id for sample in results.bags[row.bag_id]],
            outcome=outcome,
            answers=list(answer),
            summary=summary,
            remark=row.remark,
            is_error=row.error > 0,
            warnings=row.warnings,
        )
        for row, outcome, answer, summary in zip(rows.itertuples(), *columns, strict=True)
    }
    if not (model := results.heatmap_model):
        return Gallery(list(answers), list(cases.values()), {}, {})
    groups = {title: list(group["bag_id"]) for title, group in featured_cases(results, rows, seed).items()}
    shown = _strongest(results, model, {bag: cases[bag] for group in groups.values() for bag in group})
    samples = {name: case for case in cases.values() for name in case.samples}
    pictures = _pictures({name: results.paths.heatmap(model, name) for name in samples}, shown.values())
    heatmaps = {
        name: Heatmap(number, name, samples[name], LINKS.heatmap(model, name).as_posix(), pictures[name])
        for number, name in enumerate(name for name in samples if name in pictures)
    }
    featured = {title: [heatmaps[shown[bag]] for bag in group] for title, group in groups.items()}
    return Gallery(list(answers), list(cases.values()), heatmaps, featured)


def _strongest(results: Results, model: str, cases: dict[str, Case]) -> dict[str, str]:
    """Choose, of each case's samples, the one with the score that stands out most."""
    layers = layers_of(results.task)
    wanted = [("repeat", "=", 0), ("sample_id", "in", [name for c in cases.values() for name in c.samples])]
    columns = [layer.column for layer in layers]
    instances = pd.read_parquet(
        results.paths.instances(model), columns=["sample_id", *columns], filters=wanted
    )
    strength = pd.Series(layers[0].strength(instances[columns].to_numpy(float)).max(1))
    highest = strength.groupby(instances["sample_id"].to_numpy()).max()
    return {bag: str(highest[case.samples].idxmax()) for bag, case in cases.items()}


def _pictures(files: dict[str, Path], featured: Collection[str]) -> dict[str, Picture]:
    """Embed the featured heatmaps in full, and the others at the size that lets them all fit."""

    def embed(name: str, size_px: int) -> Picture:
        with Image.open(files[name]) as image:
            shown = maps_only(image, size_px) if size_px < THUMBNAIL_PX else image
            return Picture.of(shown, size_px, compact=size_px < FULL_PX)

    pictures = {name: embed(name, FULL_PX) for name in featured}
    rest, used = [name for name in files if name not in pictures], sum(len(p.url) for p in pictures.values())
    fitting = min((ROOM_BYTES - used) / (used / len(pictures)), FULL_SIZE_UP_TO)
    size_px = round(np.clip(FULL_PX * sqrt(max(fitting, 0) / max(len(rest), 1)), MIN_PX, FULL_PX))
    for name in rest:
        if used > ROOM_BYTES:
            break
        pictures[name] = embed(name, size_px)
        used += len(pictures[name].url)
    return pictures
