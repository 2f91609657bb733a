"""Changes that must be noticed, and damage that must be mended without a traceback."""

import asyncio
import errno
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from bagflow import api
from bagflow.features.fingerprints import Fingerprints, record_checksum
from bagflow.mil.catalogue import Catalogue
from bagflow.study.history import Run, next_history, save_history
from bagflow.study.paths import ResultPaths
from bagflow.utils import gpu_lock, slurm, source
from tests.stages.in_process import run_study
from tests.workflow.studies import write_feature_cohort, write_features


def fingerprint(path, store):
    fingerprints = Fingerprints(store)
    found = fingerprints.of([path], exact=False).content
    fingerprints.save()
    return found


def test_rows_edited_between_the_sampled_blocks_give_new_features(tmp_path):
    write_features(path := tmp_path / "a.h5", 0, rows=3000, width=1024)
    before = api.extract(path, store=tmp_path / "store").features
    with h5py.File(path, "r+") as file:
        file["features"][20] = 7
    after = api.extract(path, store=tmp_path / "store").features
    assert np.flatnonzero((before != after).any(1)).tolist() == [20]


def test_a_slide_edited_in_place_is_another_slide_but_a_touched_one_is_not(tmp_path):
    (path := tmp_path / "a.svs").write_bytes(bytes(12_000_000))
    record_checksum(tmp_path, first := fingerprint(path, tmp_path), [path])
    os.utime(path, (5, 5))
    assert fingerprint(path, tmp_path) == first
    with path.open("r+b") as file:
        file.seek(100_000)
        file.write(b"edit")
    assert (edited := fingerprint(path, tmp_path)) != first
    assert fingerprint(path.rename(tmp_path / "moved.svs"), tmp_path) == edited


def test_files_of_one_size_and_time_that_swap_names_swap_fingerprints(tmp_path):
    paths = [tmp_path / name for name in "ab"]
    for path in paths:
        path.write_text(path.name)
        os.utime(path, (5, 5))
    before = [fingerprint(path, tmp_path) for path in paths]
    paths[0].rename(spare := tmp_path / "c"), paths[1].rename(paths[0]), spare.rename(paths[1])
    assert [fingerprint(path, tmp_path) for path in paths] == before[::-1]


@pytest.mark.parametrize(
    ("stage", "changed"),
    [
        ("train", "mil/trainer.py"),
        ("train", "mil/network.py"),
        ("measure", "evaluation/classes.py"),
        ("benchmark_score", "classic/kernels.py"),
    ],
)
def test_a_change_to_shared_code_changes_what_its_rule_depends_on(monkeypatch, stage, changed):
    def digest():
        source._read.cache_clear()
        return source.source_digest(f"bagflow.stages.{stage}"), stage == "train" and Catalogue().digest("max")

    before, read_text = digest(), Path.read_text
    with monkeypatch.context() as patch:
        patch.setattr(
            Path, "read_text", lambda path, *a, **k: read_text(path, *a, **k) + "#" * path.match(changed)
        )
        assert digest() != before
    assert digest() == before


@pytest.mark.parametrize("damaged", ["fingerprints.json", "layouts/*.npz"])
@pytest.mark.parametrize("share_left", [0, 0.5])
def test_a_truncated_file_of_the_store_is_made_again(tmp_path, damaged, share_left):
    write_feature_cohort(tmp_path, 2)
    run_study(tmp_path, "collect")
    path = next(tmp_path.glob(f"results/_store/{damaged}"))
    os.truncate(path, int(share_left * (size := path.stat().st_size)))
    run_study(tmp_path, "collect")
    assert path.stat().st_size >= size


def test_a_new_study_runs_on_a_complete_store_that_is_read_only(tmp_path, monkeypatch):
    write_feature_cohort(tmp_path, 2)
    run_study(tmp_path, "collect")
    (tmp_path / "results/_store/fingerprints.json").unlink()
    mkdir = os.mkdir

    def read_only(path, *arguments, **options):  # every write starts by making a draft's folder
        if "_store/" in str(path):
            raise OSError(errno.EROFS, "Read-only file system", str(path))
        mkdir(path, *arguments, **options)

    monkeypatch.setattr(os, "mkdir", read_only)
    assert len(api.open_study(run_study(tmp_path, "collect", study="second"))) == 2


def test_a_job_that_stays_preempted_counts_as_failed_but_a_requeued_one_does_not(monkeypatch):
    states = iter([("PREEMPTED", "PREEMPTED"), ("PREEMPTED", "PENDING"), ("PREEMPTED", "PREEMPTED")])

    async def query(command, logger):
        return dict(zip("12", next(states), strict=True)), 0.1

    plugin, now = SimpleNamespace(query_job_status=query), [0]
    monkeypatch.setitem(sys.modules, "snakemake_executor_plugin_slurm", plugin)
    monkeypatch.setattr(slurm, "monotonic", lambda: now[0])
    slurm.fail_preempted_jobs()
    for now[0] in (0, 30, 90):
        seen, _ = asyncio.run(plugin.query_job_status("squeue", None))
    assert seen == {"1": "FAILED", "2": "PREEMPTED"}


def test_the_slurm_plugin_still_asks_through_the_function_that_is_wrapped():
    plugin = pytest.importorskip("snakemake_executor_plugin_slurm")
    assert "query_job_status" in plugin.Executor.check_active_jobs.__code__.co_names


@pytest.mark.parametrize("other", ["job", "node"])
def test_the_same_gpu_number_in_another_job_or_on_another_node_is_not_waited_for(
    monkeypatch, tmp_path, other
):
    monkeypatch.setattr(os, "environ", {"LSB_JOBID": "1"})
    monkeypatch.setattr(gpu_lock, "gettempdir", lambda: tmp_path)
    monkeypatch.setattr(gpu_lock, "sleep", lambda seconds: pytest.fail("it waited"))
    with gpu_lock.leased(["0"]):
        if other == "job":
            os.environ["LSB_JOBID"] = "2"
        else:
            monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="another"))
        with gpu_lock.leased(["0"]):
            assert len(list(tmp_path.iterdir())) == 2


def test_a_restored_backup_is_not_trusted_to_match_snakemakes_records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = ResultPaths(Path("results/s"))

    def generation(plan):
        save_history(history := next_history(paths, plan, Run()), paths, keeps_records=True)
        return history.generation

    first, backup = generation("a"), paths.history.read_bytes()
    assert generation("b") == first
    paths.history.write_bytes(backup)
    assert generation("b") > first
