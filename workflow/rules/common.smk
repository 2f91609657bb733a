import os
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from time import time

from pydantic_core import to_json

import bagflow
from bagflow.commands.summary import closing_lines
from bagflow.errors import plain_errors, refuse
from bagflow.mil.catalogue import MODELS as CATALOGUE
from bagflow.study.manifest import Manifest
from bagflow.study.paths import ResultPaths
from bagflow.study.set_aside import set_aside_outdated
from bagflow.utils import status
from bagflow.utils.log import log_to_terminal
from bagflow.utils.slurm import fail_preempted_jobs
from bagflow.utils.source import source_digest

ROOT = Path(workflow.current_basedir.join("../..").get_path_or_uri(secret_free=True))
ENVIRONMENT = str(ROOT / "envs/environment.yaml")
STARTED = time()

# Tells a cluster's jobs which manifest is theirs. Each use of this workflow as a module has its own.
MANIFEST_VARIABLE = f"BAGFLOW_MANIFEST{len(workflow.rules) or ''}"
os.environ.setdefault(MANIFEST_VARIABLE, "")
# Stages run under Snakemake's own Python, even if its environment was never activated.
os.environ.update(PATH=os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]))
# For envs/environment.post-deploy.sh.
os.environ.update(BAGFLOW_PACKAGE=os.path.dirname(bagflow.__file__))


envvars:
    MANIFEST_VARIABLE,


# Any result folder: the study, one of its targets, an external cohort or a prediction.
HERE = ResultPaths(Path("{folder}"))


wildcard_constraints:
    model=r"[\w+]+",
    shard=r"\d+-\w+-\d+",
    part=r"\d+",
    parts=r"\d+",


def any_of(folders):
    return "|".join(re.escape(str(folder)) for folder in folders) or "(?!)"


def frozen_manifest():
    return Manifest.load(Path(os.getenv(MANIFEST_VARIABLE)))


def planned(wildcards):
    """The plan for a job's folder."""
    return manifest().folders[Path(wildcards.get("folder", PATHS.folder))]


def as_json(settings):
    """Snakemake would take the braces of a plain string for wildcards."""
    return lambda wildcards: to_json(settings).decode()


def code_of(stage):
    """A parameter that reruns a rule when any code that its stage uses has changed."""
    return lambda wildcards: source_digest(f"bagflow.stages.{stage}")


def shards_done(stage):
    def markers(wildcards):
        stop_for(manifest().problems)
        done = [PATHS.shard_done(shard, stage) for shard in planned(wildcards).shards]
        return [*done, PATHS.generation(manifest().generation)]

    return markers


def all_shards_done(wildcards):
    """Snakemake makes a missing file only if a target asks for it, or a job that runs anyway."""
    stop_for(manifest().problems)
    done = [PATHS.shard_done(shard, "extract") for shard in manifest().shard_sizes]
    return [*done, PATHS.generation(manifest().generation)]


def stop_for(problems):
    with status.reporting(), plain_errors():
        refuse(problems)


def needed_weights(wildcards):
    downloads = manifest().shard_sizes[wildcards.shard].has_pixels and not CONFIG.encoder.weights
    return [ancient(PATHS.weights_done)] if downloads else []


def shard_manifest(wildcards):
    return str(PATHS.manifest(f"shard-{wildcards.shard}"))


def planned_study(wildcards):
    return str(planned(wildcards).study)


def annotations(wildcards):
    return planned(wildcards).annotations


def models(wildcards):
    return planned(wildcards).models


def models_with_instances(wildcards):
    return [name for name in models(wildcards) if CATALOGUE.info(name).has_instances]


def predictions(wildcards):
    """A study's own come from its folds, and those for other cohorts from the `score` rule."""
    paths = ResultPaths(Path(wildcards.folder))
    if paths.folder in SCORED:
        return paths.table("fold_predictions")
    instances = map(paths.instances, models_with_instances(wildcards))
    return [*map(paths.predictions, models(wildcards)), *instances]


@cache
def register_onstart():
    """Snakemake calls a module's `onstart` no more than it does with --no-hooks, yet results depend on it."""
    if workflow.execution_settings.no_hooks:
        stop_for(["Leave out --no-hooks: bagflow needs its hook to set finished results aside."])
    theirs = workflow._onstart
    workflow._onstart = lambda log: (start(), theirs(log))


@cache
def start():
    """Before any job runs, move aside the finished results that this run replaces or makes out of date."""
    log_to_terminal()
    fail_preempted_jobs()
    if workflow.touch:  # no job will write anything
        return
    running = list(workflow.dag.needrun_jobs())
    status.report(jobs=Counter(job.rule.name for job in running))
    journals = {job: Path(job.log.journal) for job in workflow.dag.jobs if job.log.get("journal")}
    outputs = {journals[job]: list(map(Path, job.output)) for job in running if job in journals}
    with status.reporting(), plain_errors():
        set_aside_outdated(PATHS, FOLDERS, outputs, journals.values())


def say_closing_lines():
    if status.VARIABLE not in os.environ:  # else `bagflow run` says them
        print(*closing_lines(FOLDERS, STARTED), sep="\n", file=sys.stderr)
