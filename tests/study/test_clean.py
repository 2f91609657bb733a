"""`bagflow clean` removes only bagflow's own files, and only if no study can still want them."""

import shutil

import pytest

from tests.stages.in_process import bagflow, run_study
from tests.workflow.studies import write_feature_cohort


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_feature_cohort(tmp_path, 3, inside="features/h5_files")
    return tmp_path


def stores(store):
    return len(list(store.glob("features/*.zarr")))


def test_inputs_inside_the_store_are_left_alone(folder):
    shutil.rmtree(run_study(folder, "collect", store="."))
    bagflow("clean", ".", "--delete", "--forget-missing")
    assert stores(folder) == 0
    assert len(list(folder.glob("features/h5_files/*.h5"))) == 3


@pytest.mark.parametrize("new_name", ["results/renamed", "elsewhere"])
@pytest.mark.parametrize("name_is_taken_again", [False, True])
def test_a_study_that_has_moved_keeps_its_features(folder, new_name, name_is_taken_again):
    run_study(folder, "collect").rename(folder / new_name)
    if name_is_taken_again:
        run_study(folder, "collect", imported={"encoder": "another"})
    shown = bagflow("clean", "--delete")
    assert stores(folder / "results/_store") == 3 * (1 + name_is_taken_again)
    assert ("--forget-missing" in shown) == (new_name == "elsewhere")


def test_a_store_behind_a_link_keeps_its_features(folder):
    run_study(folder, "collect")
    (folder / "disk/big").mkdir(parents=True)
    (folder / "results/_store").rename(moved := folder / "disk/big/store")
    (folder / "results/_store").symlink_to(moved)
    for store in ("results/_store", moved):
        bagflow("clean", store, "--delete", "--forget-missing")
        assert stores(moved) == 3


def test_nothing_goes_while_a_study_of_the_first_release_is_missing(folder):
    shutil.rmtree(run_study(folder, "collect"))
    (record,) = folder.glob("results/_store/studies/*")
    record.rename(record.with_suffix("")).write_text("../colon")
    bagflow("clean", "--delete")
    assert stores(folder / "results/_store") == 3
