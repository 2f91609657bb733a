"""Draw the heatmaps of a result folder, and write its files for QuPath.

A held-out sample is drawn as the first repeat's model saw it, and a new one as all the folds together did.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from PIL import Image

from bagflow.cohort.sample import ImageSource, Sample
from bagflow.features.cache import CacheEntry
from bagflow.features.tile_sets import load_tile_set
from bagflow.mil.catalogue import MODELS
from bagflow.readers.base import PIXELS, Pixels, TileSet
from bagflow.readers.preprocessing import Preprocessing
from bagflow.render.layers import layers_of
from bagflow.render.outcomes import outcomes_of
from bagflow.render.qupath import write_qupath
from bagflow.render.slide import Corner, SlideView, top_tiles
from bagflow.render.wording import WARNINGS, Nouns
from bagflow.study.outlines import lesion_outline
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.tasks import Task
from bagflow.utils.files import atomic_write, safe_name
from bagflow.utils.progress import Progress

PICTURES_PER_PROCESS = 100
"""Fewer do not repay a process's start."""
JPEG_QUALITY = 88


@dataclass(frozen=True)
class Heatmap:
    """One model's view of one sample, and the files to write it to."""

    instances: pd.DataFrame
    caption: tuple[str, str]
    picture: Path
    geojson: Path


def draw_heatmaps(study: Study, models: Sequence[str], paths: ResultPaths, threads: int) -> None:
    """Draw every model that scores instances. Each sample is opened once for all of them."""
    heatmaps: dict[str, list[Heatmap]] = {}
    with ExitStack() as drafts:
        for model in (name for name in models if MODELS.info(name).has_instances):
            pictures = drafts.enter_context(atomic_write(paths.heatmaps(model)))
            qupath = drafts.enter_context(atomic_write(paths.qupath(model)))
            pictures.mkdir()
            qupath.mkdir()
            for name, instances, caption in _scored_samples(study, model, paths):
                files = pictures / paths.heatmap(model, name).name, qupath / f"{safe_name(name)}.geojson"
                heatmaps.setdefault(name, []).append(Heatmap(instances, caption, *files))
        jobs = (
            delayed(_draw)(
                sample, study.entries[name], study.preprocessing, study.cohort.task, heatmaps[name]
            )
            for sample in study.cohort.samples
            if (name := sample.sample_id) in heatmaps
        )
        progress = Progress("Drawing heatmaps", len(heatmaps), "samples")
        processes = min(threads, 1 + sum(map(len, heatmaps.values())) // PICTURES_PER_PROCESS)
        for _ in Parallel(processes, return_as="generator_unordered")(jobs):
            progress.advance()


def read_top_tiles(
    scan: ImageSource,
    preprocessing: Preprocessing,
    tile_set: TileSet,
    task: Task,
    instances: Iterable[pd.DataFrame],
) -> dict[Corner, Pixels]:
    """Read the top tiles of each table of instances in one pass. Feature files have none."""
    if not preprocessing.modality.has_pixels:
        return {}
    corners = sorted({tile.corner for table in instances for tile in top_tiles(table, layers_of(task))})
    return dict(zip(corners, preprocessing.modality.tiles(scan, tile_set, np.array(corners)), strict=True))


def as_figure(picture: Image.Image) -> Figure:
    """Wrap a heatmap for a notebook, pixel for pixel."""
    figure = Figure((picture.width / 100, picture.height / 100), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(picture)
    axes.set_axis_off()
    return figure


def _scored_samples(
    study: Study, model: str, paths: ResultPaths
) -> Iterator[tuple[str, pd.DataFrame, tuple[str, str]]]:
    """Yield each sample's id, instances and caption."""
    first, nouns = [("repeat", "=", 0)], Nouns.of(study)
    predictions = pd.read_parquet(paths.predictions(model), filters=first)
    instances = pd.read_parquet(paths.instances(model), filters=first, read_dictionary=["sample_id"])
    rows = instances.groupby("sample_id", observed=True).indices
    instances = instances.drop(columns=["model", "repeat", "fold", "sample_id"], errors="ignore")
    summaries = outcomes_of(study.cohort.task).summaries(predictions)
    for bag, summary in zip(predictions.to_dict("records"), summaries, strict=True):
        samples = [sample for sample in study.every_bag[bag["bag_id"]] if sample.sample_id in rows]
        origin = f"held out in fold {bag['fold']}" if "fold" in bag else "mean of its folds"
        details = [f"{MODELS.title(model)}, {origin}"] + ["Synthetic data"] * study.synthetic
        warnings = [words for flag, words in WARNINGS.items() if bag.get(flag)]
        for sample in samples:
            whose = [f"Patient {sample.patient_id}"] * (sample.patient_id != sample.sample_id)
            whose += [f"Predicted from {len(samples)} {nouns.sample}s together"] * (len(samples) > 1)
            caption = " · ".join([*warnings, summary]), " · ".join(whose + details)
            yield sample.sample_id, instances.take(rows[sample.sample_id]), caption


def _draw(
    sample: Sample, entry: CacheEntry, preprocessing: Preprocessing, task: Task, heatmaps: list[Heatmap]
) -> None:
    layers, name = layers_of(task), sample.sample_id
    if preprocessing.kind == "volume":
        from bagflow.render.volume import VolumeView

        volume = VolumeView(entry.scan, preprocessing.ct, layers)
        for heatmap in heatmaps:
            picture = volume.draw(heatmap.instances, name, heatmap.caption)
            picture.save(heatmap.picture, quality=JPEG_QUALITY, subsampling=0)
            overlay = heatmap.picture.with_suffix(".nii.gz")
            volume.write_overlay(heatmap.instances, task.instance_column, overlay)
            for layer in layers if len(layers) > 1 else ():
                of_class = overlay.parent / safe_name(layer.column) / overlay.name
                volume.write_overlay(heatmap.instances, layer.column, of_class)
        return
    tile_set = load_tile_set(entry.tile_set)
    tiles = read_top_tiles(entry.scan, preprocessing, tile_set, task, (each.instances for each in heatmaps))
    slide = SlideView(tile_set, layers, tiles, lesion_outline(sample, tile_set))
    for heatmap in heatmaps:
        slide.draw(heatmap.instances, name, heatmap.caption).save(heatmap.picture, quality=JPEG_QUALITY)
        if tile_set.unit == PIXELS:
            write_qupath(tile_set, heatmap.instances, task.instance_column, heatmap.geojson)
