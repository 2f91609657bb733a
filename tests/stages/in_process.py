"""A study's stages and bagflow's commands in this process, which saves an interpreter's start for each."""

import os
from contextlib import chdir
from unittest.mock import patch

import pandas as pd
import torch
from typer.testing import CliRunner

from bagflow.cli import app
from bagflow.config import load_config
from bagflow.errors import refuse
from bagflow.mil.settings import ModelSpec
from bagflow.stages import cluster, collect, draw, evaluate, folds, gather, masks, report, train
from bagflow.study.manifest import plan_study

QUICK = {
    "samples": "sheet.csv",
    "study": "colon",
    "evaluation": {"folds": 2},
    "training": {"epochs": 6, "learning_rate": 1e-3},
}


def run_study(folder, until="gather", **settings):
    """Runs the stages in order, up to `collect`, `gather`, `draw` or `report`. Returns the study's folder."""
    with chdir(folder):
        manifest = plan_study(config := load_config(QUICK | settings))
        refuse(manifest.problems + manifest.training_problems * (until != "collect"))
        for stage in _stages(manifest, config, manifest.paths):
            if stage == until:
                break
    torch.set_flush_denormal(False)
    return folder / manifest.folder


def _stages(manifest, config, paths):
    assert manifest.frozen.exists()
    for shard in manifest.shards.values():
        shard.tile(1)
        shard.extract(1)
    collect.run(manifest.study_file, study := paths.study)
    yield "collect"
    folds.run(study, config.evaluation, config.max_excluded, paths.table("folds"))
    if config.airs.features == "frozen":
        cluster.run(study, config.airs, config.device, paths.clusters)
    models = {name: ModelSpec(model=name, airs=config.airs) for name in config.models}
    fits, seed = paths.trained("models", "0of1"), config.evaluation.seed
    train.run(
        study,
        paths.table("folds"),
        0,
        1,
        models,
        config.training,
        config.evaluation.validation,
        seed,
        config.device,
        fits,
        1,
    )
    for model in models:
        gather.run(study, [fits], model, config.airs, config.bag, seed)
    yield "gather"
    for model in models:
        draw.run(study, model, 1)
    yield "draw"
    masks.run(manifest.study_file, paths.page("masks"), 1)
    evaluate.run(study, list(models), seed)
    report.run(study, config)
    yield "report"


def bagflow(*arguments, fails=False):
    """What the terminal shows."""
    with patch.dict(os.environ):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def read(path):
    return pd.read_csv(path, dtype={"bag_id": str, "sample_id": str})
