"""The notebook's functions agree with the workflow and the command line."""

import inspect
from dataclasses import replace
from unittest.mock import patch

import h5py
import numpy as np
import pytest

from bagflow import api
from bagflow.datasets.phantoms import write_phantoms
from bagflow.errors import InputError
from bagflow.render.slide import SlideView
from bagflow.tasks import Ordinal, Survival
from tests.stages.in_process import bagflow, read, run_study
from tests.workflow.studies import write_sheet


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


def test_a_patients_bags_are_predicted_together_as_the_command_does(trained, tmp_path):
    folder, first, second = (
        trained / "results/colon/models/dsmirl",
        *api.open_study(trained / "results/colon")[:2],
    )
    write_sheet(
        tmp_path, [{"path": trained / f"{bag.name}.svs", "patient_id": "A"} for bag in (first, second)]
    )
    bagflow(
        "predict",
        folder,
        tmp_path / "sheet.csv",
        "--out",
        tmp_path / "out",
        "--store",
        trained / "results/_store",
    )
    (expected,) = read(tmp_path / "out/predictions.csv").to_dict("records")

    found = (model := api.Model(folder)).predict_columns(
        [first, replace(second, patient_id=first.patient_id)]
    )
    assert list(found) == ["predicted", "p_normal", "p_tumour", "distance", "far_from_training"]
    assert found == pytest.approx({column: expected[column] for column in found})
    with pytest.raises(InputError, match="one patient's"):
        model.predict([first, second])
    with pytest.raises(InputError, match="takes a bag"):
        model.predict(first.features)


@pytest.mark.parametrize(
    ("task", "outcome", "caption", "legend"),
    [
        (None, lambda n: ["normal", "tumour"][n % 2], "Predicted: tumour · Probability of tumour", "tumour"),
        (Ordinal(names=("G1", "G2", "G3")), lambda n: ["G1", "G3", "G2", "G3"][n % 4], "Predicted: G3", "G3"),
        ("regression", lambda n: 10 + 80 * (n % 2) + n / 10, "Predicted: {:.3g}", "higher"),
        (Survival(horizon=50), lambda n: (100 - 80 * (n % 2) + n, 1), "Predicted: high risk", "higher"),
    ],
    ids=["classes", "grades", "regression", "survival"],
)
def test_every_task_is_fitted_and_drawn(trained, task, outcome, caption, legend):
    bags = sorted(api.open_study(trained / "results/colon"), key=lambda bag: int(bag.name))
    model = api.estimator("linear", task=task).fit(api.features_of(bags), list(map(outcome, range(12))))
    with patch.object(SlideView, "draw", autospec=True, side_effect=SlideView.draw) as draw:
        api.heatmap(bags[1], model)
    view, instances, _, (words,) = draw.call_args.args
    assert words.startswith(caption.format(*model.predict([bags[1].features])))
    assert view.layers[0].high == legend
    lesion = instances.loc[instances[view.layers[0].column].idxmax(), ["x", "y"]]
    assert lesion.tolist() == bags[1].coords[0].tolist()


def test_covariates_reach_an_estimator_only_when_they_are_named(trained):
    bags = api.open_study(trained / "results/colon")
    bags = [replace(bag, clinical={"Age": 40.0 + 3 * n, "Sex": "F"}) for n, bag in enumerate(bags)]
    features, ages = api.features_of(bags, ["Age"]), [bag.clinical["Age"] for bag in bags]
    model = api.estimator("clinical", task="regression").fit(features, ages)
    assert [covariate.name for covariate in model.covariates_] == ["Age"]
    np.testing.assert_allclose(model.predict(features), ages, atol=2)
    with pytest.raises(InputError, match="no heatmap"):
        api.heatmap(bags[0], model)
    with pytest.raises(InputError, match=r"`Stage`.*`Age`"):
        api.features_of(bags, ["Stage"])


def test_a_ct_volume_is_drawn_only_with_its_scan(tmp_path):
    sheet = write_phantoms(tmp_path, 1, seed=0)
    bag = api.extract(tmp_path / read(sheet)["path"][0], store=tmp_path / "store", ct={"step": 40})
    model = api.estimator("linear", validation=0, penalty=1).fit(
        [bag.features, bag.features[:1]], ["normal", "tumour"]
    )
    assert np.ptp(api.heatmap(bag, model).axes[0].images[0].get_array()) == 255
    with pytest.raises(InputError, match="needs its CT volume"):
        api.heatmap(replace(bag, origin=None), model)


def test_a_model_refuses_clam_files_with_tiles_of_another_size(tmp_path):
    def write(path, side):
        with h5py.File(path, "w") as file:
            file["features"] = np.random.default_rng(list(path.name.encode())).normal(size=(9, 8))
            file["coords"] = side * np.argwhere(np.ones((3, 3)))
        return path

    write_sheet(tmp_path, [{"path": write(tmp_path / f"{n}.h5", 256), "label": n % 2} for n in range(12)])
    model = api.Model(run_study(tmp_path, models=["linear"]) / "models/linear")
    same, other = (api.extract(write(tmp_path / f"{n}.h5", n), store=tmp_path / "store") for n in (256, 512))
    assert sum(model.predict(same).values()) == pytest.approx(1)
    with pytest.raises(InputError, match="tiles of different sizes"):
        model.predict(other)


def test_every_public_name_has_an_example():
    methods = [method for name, method in vars(api.Model).items() if not name.startswith("_")]
    for public in [*(getattr(api, name) for name in api.__all__), *methods]:
        assert "Examples\n--------\n>>> " in inspect.getdoc(public), public
