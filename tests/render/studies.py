"""Result folders of any task, with made-up predictions in place of training. All that follows is real."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from bagflow.cohort.sample import Cohort, ImageSource, PatientFlow, Sample
from bagflow.config import Config
from bagflow.evaluation.results import evaluate
from bagflow.features.cache import CacheEntry
from bagflow.features.tile_sets import save_tile_set
from bagflow.mil.catalogue import MODELS
from bagflow.mil.io import assemble
from bagflow.readers.preprocessing import Preprocessing
from bagflow.render.heatmaps import draw_heatmaps
from bagflow.render.report.masks import write_masks_page
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from tests.evaluation.null_cohorts import draw_outcomes
from tests.evaluation.predictors import table
from tests.slides.scenes import scene, write_svs

ODD_IDS = ["<script>alert(1)</script>", "007", "a b#c?.d", "TCGA-3Z-A93Z-01Z-00-DX1." + "79F4D1A6-ACDB" * 3]
FOLDS = 2


def fabricate(
    folder, task, patients=24, each=1, lost=1, external=False, slide=None, drawn=True, seed=0, **settings
):
    """Write a measured and drawn folder, in which every sample is the same slide. Returns its config."""
    config = Config(samples="s.csv", study="made", **{"models": ["dsmirl"]} | settings)
    paths, rng = ResultPaths(Path(folder)), np.random.default_rng(seed)
    paths.work.mkdir(parents=True)
    if slide is None:
        write_svs(slide := paths.work / "slide.svs", scene(size_um=(512, 512)))
    preprocessing, scan = (
        Preprocessing(kind="slide", tiling=config.tiling, ct=config.ct),
        ImageSource(path=slide),
    )
    save_tile_set(tile_set := preprocessing.modality.find_tiles(scan), paths.work / "tiles.npz")
    entry = CacheEntry(
        scan=scan, fingerprint="0", stamp="0", tile_set=paths.work / "tiles.npz", features=Path()
    )

    signal = 1.5 * rng.normal(size=patients)
    predict = _predictor(task, rng, signal)
    bags = [f"<b>patient {number}" for number in range(patients)]
    names = iter([*ODD_IDS, *(f"slide {number}" for number in range(len(ODD_IDS), patients * each))])
    samples = [
        Sample(
            sample_id=next(names),
            patient_id=bag,
            bag_id=bag,
            scan=scan,
            site="=$Oslo^$" if number % 3 else "007",
            clinical={"Age": round(60 + 3 * signal[number] + rng.normal(0, 9)), "Sex": "FM"[number // 2 % 2]},
            **{column: row[column] for column in task.columns},
        )
        for number, (bag, row) in enumerate(zip(bags, predict(signal).to_dict("records"), strict=True))
        for _ in range(each)
    ]
    excluded = {f"<i>lost {number}.": f"Its `mpp` is missing ({number})." for number in range(lost)}
    failed = [
        samples[0].model_copy(update=dict.fromkeys(("sample_id", "patient_id", "bag_id"), n))
        for n in excluded
    ]
    cohort = Cohort(
        samples=samples + failed,
        task=task,
        covariates=[variable.column for variable in config.covariates],
        subgroups=[variable.column for variable in config.subgroups],
        flow=PatientFlow(
            listed=patients + lost + 5, listed_samples=len(samples) + lost + 6, dropped=2, without_outcome=3
        ),
    )
    entries = {sample.sample_id: entry for sample in samples}
    study = Study(
        cohort=cohort,
        preprocessing=preprocessing,
        entries=entries,
        excluded=excluded,
        notes=(),
        synthetic=True,
    )
    study.save(paths.study)

    models = MODELS.of_study(config.models, bool(config.covariates))
    repeats = range(1 if external else config.evaluation.repeats)
    places = {"in_training": False, "far_from_training": np.arange(patients) < 10, "n_excluded": 0}
    places = places if external else {"fold": np.arange(patients) % FOLDS}
    for model in models:
        rows = (predict(signal + rng.normal(size=patients)).assign(repeat=repeat) for repeat in repeats)
        rows = (
            r.drop(columns="fold", errors="ignore").assign(model=model, bag_id=bags, **places) for r in rows
        )
        _write(pd.concat(rows), paths.predictions(model))
        if MODELS.info(model).has_instances:
            _write(_instances(rng, task, tile_set.coords, list(entries)), paths.instances(model))
        _model_folder(paths, model, study, repeats)
    evaluate(study, models, 0, paths)
    if drawn:
        draw_heatmaps(study, models[:1], paths, 1)
        write_masks_page(study.without(dict.fromkeys(list(entries)[12:], "")), paths, 1)
    return config


def _predictor(task, rng, signal):
    """Draw the outcomes, and return a function from scores to a table of predictions."""
    if task.n_outputs > 2:
        centres = np.linspace(-1, 1, task.n_outputs)
        truth = np.argsort(np.argsort(signal)) * task.n_outputs // len(signal)
        return lambda score: table(truth, softmax(np.outer(score, centres) - centres**2, axis=1), task)
    predict = draw_outcomes(task.kind, rng, signal)[1]
    if task.kind == "survival":
        return lambda score: predict(score).assign(p_event=expit(score - 1))
    return predict


def _instances(rng, task, coords, names):
    count = len(coords) * len(names)
    scores = rng.random(count, np.float32)
    return pd.DataFrame(np.tile(coords, (len(names), 1)), columns=["x", "y"]).assign(
        repeat=0,
        fold=0,
        sample_id=np.repeat(names, len(coords)),
        cluster=np.int16(scores > 0.7),
        representative=scores > 0.7,
        attention=scores,
        **{task.instance_column: scores} | {f"p_{name}": rng.random(count) for name in task.classes},
    )


def _model_folder(paths, model, study, repeats):
    curve = [{"epoch": epoch, "train_loss": 1 / epoch, "val_loss": 1 / epoch + 0.1} for epoch in range(1, 7)]
    described = {"threshold": 0.5, "versions": {"torch": "1.0"}, "epoch": 6}
    described["curve"] = curve * MODELS.info(model).learns_attention
    files = []
    for repeat in repeats:
        for fold in range(FOLDS):
            files.append(paths.work / f"repeat{repeat}-fold{fold}.json")
            files[-1].write_text(json.dumps(described | {"repeat": repeat, "fold": fold}))
    made = study.preprocessing.identity | {"encoder": {"name": "resnet50", "weights_sha256": "5d06"}}
    card = {"model": model, "task": study.cohort.task.model_dump(), "preprocessing": made}
    assemble(
        paths.model(model), files, card | {"decision": {"threshold": 0.5}, "folds": [f.stem for f in files]}
    )


def _write(rows, path):
    path.parent.mkdir(exist_ok=True)
    rows.to_parquet(path, index=False)
