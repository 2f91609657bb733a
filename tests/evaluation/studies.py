"""A study's folder as training and drawing leave it, with made-up results in place of their work."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import softmax

from bagflow.cohort.sample import Cohort, ImageSource, Sample
from bagflow.config import Config
from bagflow.features.cache import CacheEntry
from bagflow.features.tile_sets import save_tile_set
from bagflow.readers.base import ARTEFACT, TISSUE, TileSet
from bagflow.readers.preprocessing import Preprocessing
from bagflow.stages import masks, report
from bagflow.stages import measure as measuring
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import safe_name
from tests.evaluation.predictors import TWO, table

TILE_PX = 256
LESION_TILES = 3
"""The first tiles of every slide that is not of the first class."""


def fabricate(folder, ids, classes=TWO, models=("dsmirl",), repeats=1, each=1, tiles=12, heatmap=None):
    """`each` slides a patient. Pen marks the second class only. One site has one class, and ICC profiles."""
    rng = np.random.default_rng(0)
    truth = np.arange(len(ids) // each) % len(classes.names)
    coords = np.argwhere(np.ones((1, tiles)))[:, ::-1] * TILE_PX
    corners = [[0, 0], [LESION_TILES * TILE_PX, 0], [LESION_TILES * TILE_PX, TILE_PX], [0, TILE_PX], [0, 0]]
    folder.mkdir(parents=True)
    (outline := folder / "lesion.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [corners]})
    )
    samples, items = [], {}
    for number, name in enumerate(ids):
        patient = number // each
        site = "=$Oslo^$" if patient in (1, 1 + len(classes.names)) else "007"
        mask = np.full((8, 10), TISSUE, np.uint8)
        mask[:, :1] = ARTEFACT if truth[patient] == 1 else TISSUE
        overview, facts = np.full((8, 10, 3), 200, np.uint8), {"bounds": [0, 0], "icc_profile": site != "007"}
        tile_set = folder / "layouts" / f"{number}.npz"
        save_tile_set(TileSet(coords, TILE_PX, "level-0 pixels", 0.5, overview, mask, facts=facts), tile_set)
        scan, bag = ImageSource(path=f"{number}.svs"), name if each == 1 else f"patient {patient}"
        label, annotation = classes.names[truth[patient]], outline if truth[patient] else None
        samples.append(
            Sample(
                sample_id=name,
                patient_id=bag,
                bag_id=bag,
                scan=scan,
                label=label,
                site=site,
                annotation=annotation,
            )
        )
        items[name] = CacheEntry(
            scan=scan, fingerprint="0", stamp="0", tile_set=tile_set, features=Path(str(number))
        )
    config = Config(samples="s.csv", models=models, paper="camelyon16", evaluation={"repeats": repeats})
    lost = Sample(
        sample_id="<i>lost", patient_id="x", bag_id="x", scan=ImageSource(path="x.svs"), label=label
    )
    study = Study(
        cohort=Cohort(samples=[*samples, lost], task=classes),
        preprocessing=Preprocessing(kind="slide", tiling=config.tiling, ct=config.ct),
        entries=items,
        excluded={lost.sample_id: "It is blank."},
        notes=(),
        synthetic=True,
    )
    study.save(ResultPaths(folder).study)
    Image.new("RGB", (60, 40), "pink").save(plain := folder / "plain.jpg")
    for model in models:
        _results(folder, study, model, truth, repeats, coords, rng)
        (folder / "heatmaps" / model).mkdir(parents=True)
        for name in ids:
            (folder / "heatmaps" / model / f"{safe_name(name)}.jpg").symlink_to(heatmap or plain)
    masks.run(ResultPaths(folder).study, folder / "masks.html", threads=1)
    return config


def _results(folder, study, model, truth, repeats, coords, rng):
    classes, samples = study.cohort.task, study.usable.samples
    bags = list(dict.fromkeys(sample.bag_id for sample in samples))
    folds, each = np.arange(len(bags)) // len(classes.names) % 2, len(samples) // len(bags)
    lesion = (np.repeat(truth, each)[:, None] > 0) & (np.arange(len(coords)) < LESION_TILES)
    for made in ("work/predictions", "instances", f"models/{model}"):
        (folder / made).mkdir(parents=True, exist_ok=True)
    predictions, instances = [], []
    for repeat in range(repeats):
        probabilities = softmax(rng.normal(1.5 * np.eye(len(classes.names))[truth]), axis=1)
        predictions.append(
            table(truth, probabilities, classes, model=model, repeat=repeat, fold=folds, bag_id=bags)
        )
        scores = (0.6 * lesion + 0.3 * rng.random(lesion.shape)).astype(np.float32).ravel()
        columns = {
            "repeat": repeat,
            "fold": np.repeat(folds, each * len(coords)),
            "sample_id": np.repeat(np.array([s.sample_id for s in samples], object), len(coords)),
            **dict(zip("xy", np.tile(coords.T, len(samples)), strict=True)),
            "representative": np.tile(np.arange(len(coords)) < 2 * LESION_TILES, len(samples)),
            "attention": np.ones_like(scores) if model in ("mean", "attmil") else scores,
            "probability": scores,
        }
        instances.append(pd.DataFrame(columns))
        for fold in range(2):
            curve = [{"epoch": e, "train_loss": 1 / e, "val_loss": 1 / e + e / 9} for e in range(1, 6)]
            fit = {"repeat": repeat, "fold": fold, "epoch": 3, "curve": curve, "versions": {"torch": "1.0"}}
            (folder / f"models/{model}/repeat{repeat}-fold{fold}.json").write_text(json.dumps(fit))
    pd.concat(predictions).to_parquet(folder / f"work/predictions/{model}.parquet", index=False)
    pd.concat(instances).to_parquet(folder / f"instances/{model}.parquet", index=False)
    preprocessing = study.preprocessing.identity | {"encoder": {"name": "resnet50", "weights_sha256": "5d06"}}
    (folder / f"models/{model}/model.json").write_text(
        json.dumps({"airs": None, "preprocessing": preprocessing})
    )


def measure(folder, config):
    measuring.run(ResultPaths(folder).study, config.models, seed=0)


def write_report(folder, config):
    report.run(ResultPaths(folder).study, config)
