"""Runs one stage on one request."""

import errno
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, get_type_hints

import typer

from bagflow.errors import InputError
from bagflow.utils.gpu_lock import leased, visible_gpus
from bagflow.utils.threads import granted


def main(
    stage: str,
    request: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    threads: Annotated[int | None, typer.Option(min=1, help="By default, all that were granted.")] = None,
    gpus: Annotated[int, typer.Option(min=0, max=1, help="1: wait for a GPU that no other job has.")] = 0,
) -> None:
    """Run STAGE on REQUEST, a JSON file such as the workflow leaves in results/<study>/work/requests."""
    threads = granted(threads)
    os.environ["OMP_NUM_THREADS"] = str(threads)  # before the stage imports torch
    # Threads that spin while they wait make training many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    run = import_module(f"bagflow.stages.{stage}").run
    try:
        with leased(visible_gpus() if gpus else []):
            run(get_type_hints(run)["request"].load(request), threads)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        sys.exit(f"The disk is full ({error.strerror}). Make room and run again: finished work is kept.")
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    app()
