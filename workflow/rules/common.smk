import os
import sys
from functools import cache
from pathlib import Path
from time import time

from pydantic_core import to_json

import bagflow
from bagflow.errors import plain_errors, refuse
from bagflow.study.manifest import Manifest
from bagflow.study.paths import ResultPaths
from bagflow.study.summary import closing_lines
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


wildcard_constraints:
    model=r"[\w+]+",
    shard=r"\d+-\w+-\d+",
    part=r"\d+",
    parts=r"\d+",


def frozen_manifest():
    return Manifest.load(Path(os.getenv(MANIFEST_VARIABLE)))


def as_json(settings):
    """Snakemake would take the braces of a plain string for wildcards."""
    return lambda wildcards: to_json(settings).decode()


def code_of(stage):
    """A parameter that reruns a rule when any code that its stage uses has changed."""
    return lambda wildcards: source_digest(f"bagflow.stages.{stage}")


def shards_done(stage):
    def markers(wildcards):
        with plain_errors():
            refuse(manifest().problems)
        return [PATHS.shard_done(shard, stage) for shard in manifest().shards]

    return markers


def needed_weights(wildcards):
    downloads = manifest().study.preprocessing.modality.has_pixels and not CONFIG.encoder.weights
    return [ancient(PATHS.weights_done)] if downloads else []


def shard_manifest(wildcards):
    return str(PATHS.manifest(f"shard-{wildcards.shard}"))


def planned_study(wildcards):
    return str(manifest().study_file)


def annotations(wildcards):
    return manifest().annotations


def say_closing_lines():
    for line in closing_lines(PATHS, STARTED):
        print(line, file=sys.stderr)
