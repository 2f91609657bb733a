"""One GPU for each job on a machine. Snakemake counts GPUs, but does not hand them out."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import gettempdir
from time import sleep

from bagflow.utils.files import digest

RETRY_SECONDS = 0.1
JOB_VARIABLES = ("SLURM_JOB_ID", "LSB_JOBID", "LSB_JOBINDEX", "PBS_JOBID", "JOB_ID", "SGE_TASK_ID")


def visible_gpus() -> list[str]:
    """Their names for CUDA_VISIBLE_DEVICES. Counting them does not start CUDA, so the choice is open."""
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in listed.split(",")][:count] if listed else [str(n) for n in range(count)]


@contextmanager
def leased(gpus: Sequence[str]) -> Iterator[None]:
    """Wait for a free one of `gpus`, if any, and hide the rest. A killed job's lock goes with it."""
    if not gpus:
        yield
        return
    # Schedulers number each job's GPUs from 0, and nodes may share a temporary folder. So the same name in
    # another job, or on another machine, is another device.
    owner = os.getuid(), os.uname().nodename, [os.environ.get(name) for name in JOB_VARIABLES]
    for gpu in cycle(gpus):
        with Path(gettempdir(), f"bagflow-gpu-{digest(owner, gpu)}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                sleep(RETRY_SECONDS)
                continue
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
            yield
            return
