"""Draw each held-out sample as the model that held its patient out saw it, in the first repeat.

A prediction's samples are drawn as all the folds together saw them.
"""

from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from bagflow.cohort.sample import ImageSource, Sample
from bagflow.features.cache import CacheEntry
from bagflow.features.tile_sets import load_tile_set
from bagflow.readers.base import Pixels, TileSet
from bagflow.readers.feature_files.modality import PIXELS
from bagflow.readers.preprocessing import Preprocessing
from bagflow.render.qupath import write_qupath
from bagflow.render.slide import TOP_TILES, draw_slide
from bagflow.study.outlines import lesion_outline
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.tasks.classification import Classification
from bagflow.utils.files import atomic_write, safe_name
from bagflow.utils.progress import Progress

SAMPLES_PER_PROCESS = 8
"""Fewer do not repay a process's start."""


def draw_heatmaps(study: Study, model: str, paths: ResultPaths, threads: int) -> None:
    first = [("repeat", "=", 0)]
    predictions = pd.read_parquet(paths.predictions(model), filters=first)
    predictions = predictions.set_index("bag_id")
    instances = pd.read_parquet(paths.instances(model), filters=first).groupby("sample_id")
    samples = [sample for sample in study.cohort.samples if sample.sample_id in instances.indices]
    progress = Progress(f"Drawing {model}", len(samples), "heatmaps")
    with (
        atomic_write(paths.heatmaps(model)) as draft,
        atomic_write(paths.qupath(model)) as qupath,
    ):
        draft.mkdir()
        qupath.mkdir()
        drawings = (
            delayed(_draw)(
                sample,
                study.entries[sample.sample_id],
                study.preprocessing,
                instances.get_group(sample.sample_id).reset_index(drop=True),
                _caption(sample, predictions.loc[sample.bag_id], study),
                study.cohort.task,
                draft / paths.heatmap(model, sample.sample_id).name,
                qupath / f"{safe_name(sample.sample_id)}.geojson",
            )
            for sample in samples
        )
        processes = min(threads, 1 + len(samples) // SAMPLES_PER_PROCESS)
        for _ in Parallel(processes, return_as="generator_unordered")(drawings):
            progress.advance()


def _caption(sample: Sample, prediction: pd.Series, study: Study) -> str:
    bags = study.bags if "fold" in prediction else study.every_bag  # a study leaves unlabelled samples out
    predicted, together = prediction["predicted"], len(bags[sample.bag_id])
    parts = [f"True label: {sample.label}"] if sample.label else []
    parts.append(f"Predicted: {predicted} (p = {prediction[f'p_{predicted}']:.2f})")
    if "fold" in prediction:
        parts.append(f"{prediction['model']}, held out in fold {prediction['fold']}")
    else:
        parts.append(f"{prediction['model']}, mean of its folds")
        parts += [flag.replace("_", " ") for flag in ("in_training", "far_from_training") if prediction[flag]]
    if together > 1:
        parts.append(f"one bag of {together} samples, patient {sample.patient_id}")
    if study.synthetic:
        parts.append("synthetic data")
    return "   ·   ".join(parts)


def _draw(
    sample: Sample,
    item: CacheEntry,
    preprocessing: Preprocessing,
    instances: pd.DataFrame,
    caption: str,
    classes: Classification,
    picture: Path,
    geojson: Path,
) -> None:
    tile_set = load_tile_set(item.tile_set)
    if preprocessing.kind == "volume":
        from bagflow.render.volume import draw_volume

        draw_volume(item.scan, tile_set, preprocessing.ct, instances, sample.sample_id, caption, picture)
        return
    if tile_set.unit == PIXELS:
        write_qupath(tile_set, instances, geojson)
    tiles = [] if preprocessing.imported else top_tiles(item.scan, preprocessing, tile_set, instances)
    outline = lesion_outline(sample, tile_set)
    figure = draw_slide(tile_set, instances, tiles, outline, sample.sample_id, caption, finding(classes))
    figure.savefig(picture, pil_kwargs={"quality": 90})


def top_tiles(
    scan: ImageSource, preprocessing: Preprocessing, tile_set: TileSet, instances: pd.DataFrame
) -> list[Pixels]:
    top = instances.nlargest(TOP_TILES, "probability")
    return preprocessing.modality.tiles(scan, tile_set, top[["x", "y"]].to_numpy())


def finding(classes: Classification) -> str:
    findings = [name for name in classes.names if name != classes.negative]
    return findings[0] if len(findings) == 1 else "the likeliest finding"
