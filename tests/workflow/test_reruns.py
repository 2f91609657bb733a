"""Exactly the work that is needed: each case counts the slides that are encoded again."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import zarr

from bagflow.features.store import DamagedStoreError, Store
from tests.workflow.studies import command, run, stores, table, write_cohort, write_sheet, write_slide

ROWS = [{"path": f"{n}.svs", "label": "tumour" if n % 2 else "normal"} for n in range(4)]


@pytest.fixture(scope="module")
def extracted(tmp_path_factory, resnet_weights):
    folder = tmp_path_factory.mktemp("extracted")
    write_cohort(folder, 4)
    (folder / "broken.svs").write_text("not a slide")
    write_sheet(folder, [*ROWS, {"path": "broken.svs"}])
    run(folder, "features", encoder={"weights": str(resnet_weights)})
    return folder


@pytest.fixture
def folder(extracted, tmp_path):
    """Every case is also a moved cohort."""
    return shutil.copytree(extracted, tmp_path / "moved")


@pytest.fixture
def encoded(folder, resnet_weights):
    def count(**config):
        before = stores(folder)
        terminal = run(folder, "features", encoder={"weights": str(resnet_weights)}, **config)
        fresh = len(stores(folder) - before)
        assert ("Extracting features" in terminal) == bool(fresh), "a shard with nothing to do must not queue"
        return fresh

    return count


def features(folder, number):
    return folder / "results/s" / table(folder, "samples.csv")["features"][number]


def test_one_more_slide_costs_one(folder, encoded):
    write_slide(folder / "new.svs", 99)
    write_sheet(folder, [*ROWS, {"path": "new.svs"}])
    assert encoded() == 1


def test_a_corrected_label_a_new_model_and_other_shards_cost_none(folder, encoded):
    write_sheet(folder, [ROWS[0] | {"label": "tumour"}, *ROWS[1:], {"path": "broken.svs"}])
    assert encoded(models=["attmil"], training={"learning_rate": 0.1}, shards=3) == 0
    assert table(folder, "samples.csv")["status"].tolist() == ["ok"] * 4 + ["excluded"]


def test_a_second_study_on_renamed_copies_costs_none(folder, encoded):
    for row in ROWS:
        shutil.copyfile(folder / row["path"], folder / f"copy of {row['path']}")
    write_sheet(folder, [{"path": f"copy of {row['path']}"} for row in ROWS])
    assert encoded(study="second") == 0


def test_a_software_update_costs_none(folder, encoded, monkeypatch):
    (folder / "sitecustomize.py").write_text("import bagflow; bagflow.__version__ = '99.0'")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    write_sheet(folder, ROWS)
    assert encoded() == 0


def test_a_replaced_slide_and_a_changed_pixel_size_cost_one_each(folder, encoded):
    before = [Store(features(folder, n)).features() for n in range(3)]
    os.utime(write_slide(folder / "0.svs", 99), (0, 0))
    write_sheet(folder, [ROWS[0], ROWS[1] | {"mpp": 0.6}, *ROWS[2:]])
    assert encoded() == 2
    same = [np.array_equal(Store(features(folder, n)).features(), before[n]) for n in range(3)]
    assert same == [False, False, True]


def test_deleted_and_altered_chunks_are_found_and_recomputed(folder, encoded):
    paths = [features(folder, n) for n in range(4)]
    expected = [zarr.open_array(path / "features")[:] for path in paths]
    (paths[0] / "features/c.0.0").unlink()
    (paths[1] / "features/c.0.0").write_bytes(bytes((paths[1] / "features/c.0.0").stat().st_size))
    shutil.rmtree(paths[2])
    assert encoded() == 3
    for path, values in zip(paths, expected, strict=True):
        np.testing.assert_array_equal(Store(path).features(), values)


def test_rot_that_changes_no_time_is_recomputed_once_a_reader_meets_it(folder, encoded):
    chunk = features(folder, 0) / "features/c.0.0"
    written = chunk.stat().st_mtime_ns
    chunk.write_bytes(chunk.read_bytes()[::-1])
    os.utime(chunk, ns=(written, written))
    with pytest.raises(DamagedStoreError, match="Run again"):
        Store(features(folder, 0)).features()
    assert encoded() == 1


def test_clean_removes_only_what_no_study_uses(folder, encoded):
    def clean(*arguments):
        program = [sys.executable, "-m", "bagflow", "clean", *arguments]
        return subprocess.check_output(program, cwd=folder, text=True)

    unused, shared = features(folder, 0).resolve(), features(folder, 1)
    write_sheet(folder, ROWS[1:2])
    encoded(study="second")
    write_sheet(folder, ROWS[2:])
    encoded()
    abandoned, recent = (unused.parent / f".draft-{name}" for name in "ab")
    abandoned.mkdir(), recent.mkdir()
    os.utime(abandoned, (0, 0))
    assert unused.name in clean()
    assert unused.exists()
    clean("--delete")
    assert [path.exists() for path in (unused, abandoned, recent, shared)] == [False, False, True, True]
    assert len(stores(folder)) == 3


def test_two_runs_that_share_a_store_both_finish(folder, tmp_path, resnet_weights):
    config = {"samples": str(folder / "sheet.csv"), "store": str(tmp_path / "shared")}
    config["encoder"] = {"weights": str(resnet_weights)}
    places = [tmp_path / name for name in "ab"]
    runs = []
    for place in places:
        place.mkdir()
        runs.append(subprocess.Popen(command(place, "features", **config), cwd=place))
    assert [process.wait() for process in runs] == [0, 0]
    for place in places:
        for number in range(4):
            found, expected = (Store(features(at, number)).features() for at in (place, folder))
            np.testing.assert_array_equal(found, expected)
