import os
import subprocess
import sys

import pytest
import torch

from bagflow.errors import InputError
from bagflow.utils.devices import choose_device
from bagflow.utils.gpu_lock import visible_gpus

JOB = """
import os, sys
from bagflow.utils.gpu_lock import leased
with leased(["3", "5"]):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


def test_jobs_get_distinct_gpus_and_a_killed_job_frees_its_own(tmp_path):
    def start():
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [sys.executable, "-c", JOB], stdin=pipe, stdout=pipe, text=True, env=environment
        )

    with start() as first, start() as second:
        held = [job.stdout.readline().strip() for job in (first, second)]
        assert sorted(held) == ["3", "5"]
        with start() as third:
            with pytest.raises(subprocess.TimeoutExpired):
                third.communicate(timeout=1)
            second.kill()
            assert third.communicate(timeout=60)[0].strip() == held[1]


@pytest.mark.parametrize(("listed", "expected"), [("4, GPU-ab", ["4", "GPU-ab"]), (None, ["0", "1"])])
def test_only_the_granted_gpus_are_leased(monkeypatch, listed, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": listed} if listed else {})
    assert visible_gpus() == expected


def test_a_gpu_that_does_not_work_is_an_error_and_not_a_slow_run(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="driver"):
        choose_device()
    assert choose_device("cpu").type == "cpu"
