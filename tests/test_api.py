"""The notebook's functions agree with the workflow and the command line."""

import numpy as np
import pytest

from bagflow import api
from bagflow.errors import InputError
from tests.stages.in_process import bagflow, read


def test_one_slide_gives_the_studys_bag_and_the_commands_answer(trained, tmp_path):
    study, slide = trained / "results/colon", trained / "1.svs"
    bag = api.extract(slide, store=tmp_path / "store")
    stored = api.open_bag(study / read(study / "samples.csv").set_index("sample_id")["features"]["1"])
    np.testing.assert_array_equal(bag.features, stored.features)
    np.testing.assert_array_equal(bag.coords, stored.coords)

    bagflow("predict", study / "models/dsmirl", slide, "--out", tmp_path, "--store", tmp_path / "store")
    model = api.Model(study / "models/dsmirl")
    assert model.predict(bag)["tumour"] == pytest.approx(read(tmp_path / "predictions.csv")["p_tumour"][0])
    tissue, grid = (api.heatmap(drawn, model).axes[0].images[0].get_array() for drawn in (bag, stored))
    assert tissue.shape[0] > grid.shape[0] + 256  # only a bag that knows its slide has a row of tiles

    coarser = api.extract(slide, store=tmp_path / "store", tiling={"mpp": 1})
    with pytest.raises(InputError, match=r"`tiling\.mpp` is 1\.0, not 0\.5"):
        model.predict(coarser)
    with pytest.raises(InputError, match="different ways"):
        api.features_of([bag, coarser])
