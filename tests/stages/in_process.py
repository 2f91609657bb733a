"""A study's stages and bagflow's commands in this process, which saves an interpreter's start for each."""

import os
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from typing import get_type_hints
from unittest.mock import patch

import pandas as pd
import torch
from typer.testing import CliRunner

from bagflow.cli import app
from bagflow.commands.predict import extract
from bagflow.errors import InputError
from bagflow.study.manifest import make_plan

QUICK = {
    "samples": "sheet.csv",
    "study": "colon",
    "evaluation": {"folds": 2},
    "training": {"epochs": 6, "learning_rate": 1e-3},
}


def run_study(folder, train=True, draw=False, **config):
    """Returns the study's folder."""
    stages = ["collect", *["folds", "cluster", "train", "gather"] * train, *["heatmaps"] * draw]
    with chdir(folder):
        plan = make_plan(QUICK | config)
        if problems := plan.problems(train):
            raise InputError(*problems)
        extract(plan, 1)
        for stage in stages:
            run = import_module(f"bagflow.stages.{stage}").run
            for name, path in (plan.requests | plan.sample_requests).items():
                if name.split("-")[0] == stage:
                    run(get_type_hints(run)["request"].load(Path(path)), 1)
    torch.set_flush_denormal(False)
    return folder / plan.folder


def bagflow(*arguments, fails=False):
    """What the terminal shows."""
    with patch.dict(os.environ):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def read(path):
    return pd.read_csv(path, dtype={"bag_id": str, "sample_id": str})
