"""What version 0.1 stored keeps opening. It wrote the files in released/, from generated slides."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

from bagflow import api
from tests.stages.in_process import bagflow, read

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))


@pytest.mark.parametrize("model", ["learned", "frozen"])
def test_its_store_is_reused_and_its_models_give_the_same_answers(folder, model):
    shown = bagflow("predict", f"models/{model}", "1.svs", "--out", "out", "--store", "results/_store")
    assert "Encoding" not in shown
    assert len(list(Path("results/_store/features").iterdir())) == 1
    (found,) = read("out/predictions.csv").to_dict("records")
    for column, value in json.loads(Path("expected.json").read_text())[model].items():
        assert found[column] == pytest.approx(value, abs=1e-5)
    assert found["in_training"]


def test_its_finished_study_opens_whole(folder):
    (bag,) = api.open_study("results/one")
    (store,) = Path("results/_store/features").iterdir()
    np.testing.assert_array_equal(bag.features, zarr.open_array(store / "features")[:])
    np.testing.assert_array_equal(bag.coords, zarr.open_array(store / "coords")[:])
    assert (bag.name, bag.label) == ("1", "tumour")
