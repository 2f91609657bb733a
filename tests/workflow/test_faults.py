"""Kills and a full disk lose no finished work, and change no result."""

import os
import random
import shutil
import signal
import subprocess
from collections import Counter
from time import sleep

import pandas as pd
import psutil
import pytest

from bagflow.features.store import Store
from tests.workflow.studies import ROOT, command, run, stores, table, write_cohort

KILLS = int(os.environ.get("BAGFLOW_TEST_KILLS", "8"))
POLL_SECONDS = 0.02
ORDER = ("tile", "extract", "collect", "folds", "train", "gather", "draw", "report")


def running_stages(process):
    """Each running stage's name, and the processor seconds that it has used."""
    found = {}
    try:
        for child in process.children(recursive=True):
            if (words := child.cmdline())[1:3] == ["-m", "bagflow.stages"]:
                found[words[3]] = sum(child.cpu_times()[:2])
    except psutil.Error:  # one ended while we looked
        pass
    return found


def start(folder, config):
    line = command(folder, "--rerun-incomplete", **config)
    with (folder / "terminal").open("w") as log:
        return psutil.Popen(line, cwd=folder, start_new_session=True, stdout=log, stderr=log)


def outcome(folder):
    paths = (folder / "results/s" / path for path in table(folder, "samples.csv")["features"])
    return (
        [Store(path).features().tobytes() for path in paths],
        (folder / "results/s/predictions.csv").read_text(),
        pd.read_parquet(folder / "results/s/instances").to_csv(),
    )


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, resnet_weights):
    """Its folder, its config, and how long each stage worked."""
    folder, config = tmp_path_factory.mktemp("undisturbed"), {"encoder": {"weights": str(resnet_weights)}}
    write_cohort(folder, 8)
    process, seconds = start(folder, config), {}
    while process.poll() is None:
        seconds |= running_stages(process)
        sleep(POLL_SECONDS)
    assert process.returncode == 0, (folder / "terminal").read_text()
    return folder, config, seconds


def fresh_copy(source, target):
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns("results", ".snakemake"))


def test_kills_at_random_moments(undisturbed, tmp_path):
    """Each pass is killed once in every stage, in its second half, since the first is imports."""
    source, config, seconds = undisturbed
    rng, kills = random.Random(0), Counter()
    for number in range(-(-KILLS // len(ORDER))):
        folder, finished = fresh_copy(source, tmp_path / str(number)), set()
        for stage in ORDER:
            process, moment = start(folder, config), rng.uniform(0.5, 0.95) * seconds[stage]
            later = set(ORDER[ORDER.index(stage) + 1 :])
            while process.poll() is None:
                running = running_stages(process)
                if running.get(stage, 0) > moment or later & running.keys():
                    os.killpg(process.pid, signal.SIGKILL)
                    kills[stage if stage in running else "just after"] += 1
                    process.wait()
                sleep(POLL_SECONDS)
            assert process.returncode in (0, -signal.SIGKILL), (folder / "terminal").read_text()
            finished |= stores(folder)
            shutil.rmtree(folder / ".snakemake/locks", ignore_errors=True)  # what --unlock does
        run(folder, "--rerun-incomplete", **config)
        assert stores(folder) == finished, "a finished slide was encoded again"
        assert outcome(folder) == outcome(source)
    print(kills)
    assert kills.total() >= KILLS - 2


def test_a_full_disk_fails_the_job_and_excludes_nothing(undisturbed, tmp_path):
    source, config, _ = undisturbed
    folder = fresh_copy(source, tmp_path / "study")
    (store := folder / "results/_store").mkdir(parents=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "none", store], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        run(folder, "masks", **config)
        (store / "filler").write_bytes(bytes(shutil.disk_usage(store).free - 110_000))
        assert "The disk is full" in run(folder, "features", fails=True, **config)
        finished = stores(folder)
        assert 0 < len(finished) < 8
        (store / "filler").unlink()
        run(folder, "evaluate", **config)
        assert finished < stores(folder)
        assert outcome(folder) == outcome(source)
    finally:
        subprocess.run(["umount", store], check=True)


def test_as_a_module_of_another_workflow(undisturbed, tmp_path):
    source, config, _ = undisturbed
    folder = fresh_copy(source, tmp_path / "study")
    shutil.copytree(source / "results/_store", folder / "results/_store")
    (folder / "Snakefile").write_text(
        f"module mil:\n    snakefile: {str(ROOT / 'workflow/Snakefile')!r}\n    config: config\n"
        "use rule * from mil as mil_*\n"
    )
    python, _, _, _, *arguments = command(folder, "mil_evaluate", **config)
    (folder / "results/s").mkdir()
    (folder / "results/s/metrics.csv").write_text("mine")
    subprocess.run([python, "-m", "snakemake", *arguments], cwd=folder, check=True)
    assert outcome(folder) == outcome(source)
    assert [path.read_text() for path in folder.glob("results/s/earlier/*/metrics.csv")] == ["mine"]
