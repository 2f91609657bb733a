"""A study's stages and bagflow's commands in this process, which saves an interpreter's start for each."""

import logging
import os
from contextlib import chdir
from unittest.mock import patch

import pandas as pd
import torch
from typer.testing import CliRunner

from bagflow.cli import app
from bagflow.config import load_config
from bagflow.errors import refuse
from bagflow.mil.catalogue import MODELS
from bagflow.mil.settings import ModelSpec
from bagflow.stages import cluster, collect, draw, folds, gather, masks, measure, report, train
from bagflow.study.planning import plan_study

QUICK = {
    "samples": "sheet.csv",
    "study": "colon",
    "models": ["dsmirl"],
    "evaluation": {"folds": 2},
    "training": {"epochs": 6, "learning_rate": 1e-3},
}


def run_study(folder, until="gather", **settings):
    """Runs the stages in order, up to `collect`, `gather`, `draw` or `report`. Returns the study's folder."""
    with chdir(folder):
        plan = plan_study(config := load_config(QUICK | settings))
        refuse(plan.problems + plan.training_problems * (until != "collect"))
        for stage in _stages(plan, config, plan.paths):
            if stage == until:
                break
    torch.set_flush_denormal(False)
    return folder / plan.paths.folder


def _stages(plan, config, paths):
    plan.freeze()
    planned = plan.manifest.folders[paths.folder]
    for shard in plan.shards.values():
        shard.tile(1)
        shard.extract(1)
    collect.run(planned.study, study := paths.study)
    yield "collect"
    folds.run(study, config.evaluation, config.max_excluded, [], paths.table("folds"))
    if config.airs.features == "frozen":
        cluster.run(study, config.airs, config.device, paths.clusters)
    models = {name: ModelSpec(model=name, airs=config.airs) for name in planned.models}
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
    covariates = {variable.name or variable.column: variable for variable in config.covariates}
    for model in models:
        gather.run(study, [fits], model, config.airs, config.bag, seed, covariates)
    yield "gather"
    draw.run(study, [name for name in models if MODELS.info(name).has_instances], 1)
    yield "draw"
    masks.run(planned.study, paths.page("masks"), 1)
    measure.run(study, list(models), seed)
    report.run(study, config)
    yield "report"


def bagflow(*arguments, fails=False):
    """What the terminal shows."""
    with patch.dict(os.environ):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    logging.getLogger("bagflow").handlers.clear()  # its stream has been closed
    assert bool(result.exit_code) == fails, result.output
    return result.output


def read(path):
    return pd.read_csv(path, dtype={"bag_id": str, "sample_id": str})
