"""Whatever a user does, no file of theirs is lost, and the results are those of a fresh run."""

import os
import random
import shutil
import signal
import subprocess
from contextlib import chdir, suppress

import h5py
import pytest

from tests.stages.in_process import bagflow, run_study
from tests.workflow.studies import (
    QUICK,
    command,
    run,
    table,
    write_feature_cohort,
    write_features,
    write_sheet,
)

SEEDS = range(int(os.environ.get("BAGFLOW_TEST_SEEDS", "1")))
PLACES = ["notes.csv", "figures/mine.svg", "models/linear/notes.txt", "qupath/linear/0.geojson", "work/a.txt"]


class User:
    """Each method that starts with `do_` is something that people do between runs."""

    def __init__(self, folder, rng):
        self.folder, self.rng, self.mine = folder, rng, set()
        self.rows, self.config = write_feature_cohort(folder, 12), {"models": ["linear"]}

    def run(self, *arguments):
        write_sheet(self.folder, self.rows)
        return run(self.folder, *arguments, **self.config)

    def do_relabel(self):
        first, second = self.rows[0], next(row for row in self.rows if row["label"] != self.rows[0]["label"])
        first["label"], second["label"] = second["label"], first["label"]

    def do_replace_a_sample(self):
        gone = self.rows.pop(self.rng.randrange(len(self.rows)))
        self.rows.append(gone | {"path": f"bags/new{self.rng.random()}.h5"})
        write_features(self.folder / self.rows[-1]["path"], self.rng.randrange(100, 10**6))

    def do_edit_features_in_place(self):
        with h5py.File(self.folder / self.rng.choice(self.rows)["path"], "r+") as file:
            file["features"][0] += 3

    def do_change_the_seed(self):
        self.config["evaluation"] = {"folds": 2, "seed": self.rng.randrange(1, 99)}

    def do_move_everything(self):
        self.folder = self.folder.rename(self.folder.with_name(f"{self.folder.name}x"))

    def do_rename_the_study_and_clean(self):
        study = self.folder / "results" / self.config.get("study", "s")
        self.config["study"] = study.rename(study.with_name(f"{study.name}2")).name
        with chdir(self.folder):
            bagflow("clean", "--delete")

    def do_delete_snakemakes_records(self):
        shutil.rmtree(self.folder / ".snakemake", ignore_errors=True)

    def do_save_files_among_the_results(self):
        for place in PLACES:
            path = self.folder / "results" / self.config.get("study", "s") / place
            path.parent.mkdir(parents=True, exist_ok=True)
            if not (path.exists() and path.read_text() in self.mine):
                path.write_text(text := f"mine {self.rng.random()}")
                self.mine.add(text)

    def do_kill_a_run(self):
        write_sheet(self.folder, self.rows)
        line = command(self.folder, **self.config)
        with subprocess.Popen(line, cwd=self.folder, start_new_session=True) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(self.rng.uniform(2, 10))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        shutil.rmtree(self.folder / ".snakemake/locks", ignore_errors=True)  # what --unlock does

    def do_run_a_part(self):
        self.run(self.rng.choice(["check", "features", "masks"]))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits_moves_kills_and_commands(tmp_path, seed):
    (folder := tmp_path / "desk").mkdir()
    user = User(folder, rng := random.Random(seed))
    user.run()
    user.do_save_files_among_the_results()
    actions = [name for name in vars(User) if name.startswith("do_")]
    rng.shuffle(actions)
    for some in (actions[: len(actions) // 2], actions[len(actions) // 2 :]):
        for action in some:
            getattr(user, action)()
        user.run()
        files = (path for path in (user.folder / "results").rglob("*") if path.is_file())
        assert user.mine <= {path.read_text(errors="ignore") for path in files if path.stat().st_size < 99}, (
            some
        )

        fresh = shutil.copytree(user.folder, tmp_path / some[0], ignore=shutil.ignore_patterns("results"))
        study = run_study(fresh, until="report", **QUICK | user.config).name
        for name in ("folds.csv", "predictions.csv", "metrics.csv"):
            assert table(user.folder, name, study).equals(table(fresh, name, study)), (some, name)
