"""Runs one stage, as a rule does: `python -m bagflow.stages NAME --option VALUE ...`.

The options are the parameters of the stage's `run`. A section of the config is given as JSON.
"""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, get_origin

from pydantic import BaseModel, TypeAdapter

from bagflow.errors import plain_errors
from bagflow.utils import status
from bagflow.utils.garbage import long_lived
from bagflow.utils.gpu_lock import leased, visible_gpus
from bagflow.utils.log import log_to_terminal
from bagflow.utils.ownership import recording
from bagflow.utils.threads import available_threads


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("stage")
    parser.add_argument("--threads", type=int, help="By default, all that were granted.")
    parser.add_argument("--gpus", type=int, default=0, help="1: wait for a GPU that no other job has.")
    parser.add_argument("--journal", type=Path, help="Where to list the results that it writes.")
    machine, options = parser.parse_known_args(arguments)
    threads = available_threads(machine.threads)
    os.environ["OMP_NUM_THREADS"] = str(threads)  # before the stage imports torch
    # Threads that spin while they wait make training many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    log_to_terminal()
    journal = machine.journal
    with status.reporting(machine.stage), plain_errors(), ExitStack() as stack:
        with long_lived():
            run = import_module(f"bagflow.stages.{machine.stage}").run
        stack.enter_context(leased(visible_gpus() if machine.gpus else []))
        if journal:
            stack.enter_context(recording(journal.parents[2], journal))
        values = _parse(run, options, threads)
        positional = [values.pop(name) for name in _positional(run)]
        run(*positional, **values)


def _positional(run: Callable[..., None]) -> list[str]:
    return [name for name, p in signature(run).parameters.items() if p.kind == p.POSITIONAL_ONLY]


def _parse(run: Callable[..., None], options: Sequence[str], threads: int) -> dict[str, Any]:
    parser, values = ArgumentParser(description=run.__doc__), {}
    kinds = {name: parameter.annotation for name, parameter in signature(run).parameters.items()}
    if kinds.pop("threads", None):
        values["threads"] = threads
    for name, kind in kinds.items():
        flag = name if name in _positional(run) else f"--{name.replace('_', '-')}"
        parser.add_argument(flag, nargs="*" if get_origin(kind) is list else None)
    for name, given in vars(parser.parse_args(options)).items():
        kind = get_origin(kinds[name]) or kinds[name]
        is_json = isinstance(kind, type) and issubclass(kind, BaseModel | dict)
        adapter = TypeAdapter(kinds[name])
        values[name] = adapter.validate_json(given) if is_json else adapter.validate_python(given)
    return values


if __name__ == "__main__":
    main(sys.argv[1:])
