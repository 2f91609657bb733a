"""A finished study, and then another question, a dry run, or a check while jobs are queued."""

import shutil
import subprocess
import sys
from time import sleep

import pandas as pd
import pytest

from tests.workflow.studies import (
    ROOT,
    command,
    run,
    table,
    write_feature_cohort,
    write_features,
    write_sheet,
)

CONFIG = {"models": ["linear", "mean"], "training": {"epochs": 1}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    rows = write_feature_cohort(folder, 10)
    return folder, rows, run(folder, **CONFIG)


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy"), [dict(row) for row in finished[1]]


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_run_is_short_and_ends_with_the_result_and_the_report(finished):
    folder, _, terminal = finished
    *_, result, report, _ = lines = terminal.splitlines()
    assert len(lines) <= 15
    assert f"AUROC {table(folder, 'metrics.csv')['value'][0]:.3f}" in result
    assert report == f"Report: {folder}/results/s/report.html"


def test_touching_moves_no_result(copied):
    folder, _ = copied
    before = table(folder, "metrics.csv")
    run(folder, "--touch", "--forceall", **CONFIG)
    pd.testing.assert_frame_equal(table(folder, "metrics.csv"), before)
    assert not (folder / "results/s/earlier").exists()


def test_the_folders_config_is_used_and_a_target_may_follow_a_config(finished):
    shutil.copy(finished[0] / "study.yaml", finished[0] / "config.yaml")
    for arguments in ([], ["--configfile", "study.yaml", "evaluate"]):
        line = [sys.executable, "-m", "bagflow", "run", *arguments]
        assert subprocess.check_output(line, cwd=finished[0], text=True).startswith("Nothing to be done")


def test_a_dry_run_of_another_question_writes_nothing_into_the_study(copied):
    folder, rows = copied
    write_sheet(folder, rows[1:])
    before = files(folder / "results/s")
    assert "rule train" in run(folder, "-n", **CONFIG)
    assert files(folder / "results/s") == before


def test_a_dropped_model_and_the_report_are_set_aside_and_a_users_file_stays(copied):
    folder, _ = copied
    study = folder / "results/s"
    (mine := study / "heatmaps/mean/notes.txt").write_text("mine")
    before = {
        name: (study / name).read_bytes() for name in ("report.html", "metrics.csv", "models/mean/model.json")
    }
    terminal = run(folder, "evaluate", "--rerun-triggers", "mtime", **CONFIG | {"models": ["linear"]})
    (earlier,) = study.glob("earlier/*")
    assert str(earlier) in terminal
    assert {name: (earlier / name).read_bytes() for name in before} == before
    assert mine.read_text() == "mine"
    assert set(pd.read_parquet(study / "instances")["model"]) == set(table(folder, "metrics.csv")["model"])
    assert not (study / "models/mean").exists()
    assert not (study / "report.html").exists()


def test_a_sheet_in_the_place_of_a_result_is_refused_with_the_cause_alone(tmp_path):
    (study := tmp_path / "results/colon").mkdir(parents=True)
    write_feature_cohort(study, 10)
    text = (study / "sheet.csv").rename(study / "samples.csv").read_text()
    terminal = run(tmp_path, fails=True, samples="results/colon/samples.csv", study="colon")
    assert "would replace its own input `samples.csv`" in terminal
    assert len(terminal.splitlines()) == 2
    assert (study / "samples.csv").read_text() == text


def test_queued_jobs_keep_their_plan_while_the_sheet_is_edited_and_checked(tmp_path):
    rows = write_feature_cohort(tmp_path, 10)
    # A scheduler whose queue stands still until the file `go` exists.
    (submit := tmp_path / "submit").write_text(
        '#!/bin/sh\ntouch queued\n(until [ -e go ]; do sleep 0.1; done; sh "$1") >>jobs.log 2>&1 &\necho $!\n'
    )
    submit.chmod(0o755)
    cluster = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", str(submit), "--jobs", "2"]
    line = command(tmp_path, "features", *cluster, "--seconds-between-status-checks", "1")
    with subprocess.Popen(line, cwd=tmp_path) as process:
        while process.poll() is None and not (tmp_path / "queued").exists():
            sleep(0.1)
        try:
            write_features(tmp_path / "new.h5", 99)
            write_sheet(tmp_path, [rows[0] | {"label": "tumour"}, *rows[1:], {"path": "new.h5"}])
            assert "11 samples" in run(tmp_path, "check")
        finally:
            (tmp_path / "go").touch()
    assert process.returncode == 0
    assert table(tmp_path, "samples.csv")["status"].tolist() == ["ok"] * 10


def test_the_ablation_reuses_the_studys_own_fits(tmp_path):
    write_feature_cohort(tmp_path, 10)
    assert "Ablation: " in run(tmp_path, "evaluate", "ablation", training={"epochs": 1})
    variants = table(tmp_path, "ablation/predictions.csv").groupby("model")["p_tumour"].agg(list)
    assert len(variants) == 13
    assert variants["dual-spectral-k4"] == table(tmp_path, "predictions.csv")["p_tumour"].tolist()


@pytest.mark.parametrize(
    ("qstat", "expected"),
    [
        ("job_state = R", "running"),
        ("job_state = F Exit_status = 0", "success"),
        ("job_state = F Exit_status = 271", "failed"),
        ("job_state = F", "failed"),
    ],
)
def test_the_generic_profile_asks_pbs_how_a_job_ended(tmp_path, qstat, expected):
    (program := tmp_path / "qstat").write_text(f"#!/bin/sh\necho {qstat}\n")
    program.chmod(0o755)
    script = ROOT / "workflow/profiles/cluster-generic/pbs-status.sh"
    assert subprocess.check_output([script, "1"], env={"PATH": str(tmp_path)}, text=True) == f"{expected}\n"
