"""The branch as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from bagflow.config import load_config
from bagflow.errors import InputError
from bagflow.stages import demo_benchmark
from bagflow.tables.read import read_table
from bagflow.tables.settings import Benchmarks
from tests.classic.concepts import surrounded

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
NAME = "=my {own} $table.csv"


def run_on_own_table(folder, bags, labels):
    rows = [[labels[number], number, *instance] for number, bag in enumerate(bags) for instance in bag]
    pd.DataFrame(rows).to_csv(folder / NAME, header=False, index=False)
    settings = {"datasets": [NAME], "methods": ["open_exponential"], "repeats": 2, "folds": 4}
    (folder / "study.yaml").write_text(yaml.safe_dump({"benchmarks": settings}))
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "benchmarks",
        "-s",
        SNAKEFILE,
        "-c1",
        "--configfile=study.yaml",
    ]
    subprocess.run(command, cwd=folder, check=True)
    return pd.read_csv(folder / "results/benchmarks/accuracy.csv", index_col=["protocol", "labels"])


def test_a_users_own_table_is_scored_and_scored_again_when_it_changes(tmp_path):
    bags, labels = surrounded(60)
    accuracy = run_on_own_table(tmp_path, bags, labels)
    assert accuracy["mean"]["held_out", "real"] > 0.9 > 0.7 > accuracy["mean"]["held_out", "shuffled"]
    assert set(accuracy["dataset"]) == {f"'{NAME}"}
    assert accuracy["published"].isna().all()
    provenance = json.loads((tmp_path / "results/benchmarks/provenance.json").read_text())
    assert provenance["checksums"] == {NAME: read_table(tmp_path / NAME).checksum}

    assert run_on_own_table(tmp_path, bags, sorted(labels))["mean"]["held_out", "real"] < 0.7


def test_the_demo_leaves_a_note_when_musk1_cannot_be_had(served, tmp_path):
    demo_benchmark.run(Benchmarks(), tmp_path / "accuracy.md")
    assert "left out. musk1.csv could not be downloaded" in (tmp_path / "accuracy.md").read_text()


@pytest.mark.parametrize(
    ("datasets", "cause"), [(["musk3"], "`musk3` is not one of"), (["a/t.csv", "b/t.csv"], "same file name")]
)
def test_unknown_or_clashing_tables_are_refused(datasets, cause):
    with pytest.raises(InputError, match=cause):
        load_config({"benchmarks": {"datasets": datasets}})
