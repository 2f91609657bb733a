"""Studies of feature files, from the sheet to model folders and their predictions."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from bagflow.errors import InputError
from bagflow.inference.predictor import Predictor
from bagflow.mil.io import training_curves
from bagflow.training.fit import Fit
from tests.mil.bags import planted
from tests.stages.in_process import bagflow, read, run_study
from tests.test_released import RELEASED

CONFIG = {
    "models": ["ensemble", "dsmirl", "linear"],
    "training": {"epochs": 1},
    "evaluation": {"folds": 2, "validation": 0.5},
}


def write_cohort(folder, count, seed=0, **columns):
    folder.mkdir(exist_ok=True)
    labels = np.arange(count) % 2
    for number, bag in enumerate(planted(labels, seed)):
        torch.save(torch.from_numpy(bag), folder / f"scan{number}.pt")
    sheet = pd.DataFrame(
        {"path": [f"scan{n}.pt" for n in range(count)], "label": np.array(["no", "yes"])[labels]}
    )
    sheet.assign(**columns).to_csv(folder / "sheet.csv", index=False)
    return folder


def held_out(study, model="ensemble"):
    return pd.read_parquet(study / f"work/predictions/{model}.parquet")


def predict(model, sheet):
    bagflow("predict", model, sheet, "--out", sheet.parent / "out")
    return read(sheet.parent / "out/predictions.csv")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    ids = [f"MRN-00{700 + n}" for n in range(8)]
    return run_study(write_cohort(tmp_path_factory.mktemp("eight"), 8, patient_id=ids), **CONFIG)


@pytest.fixture
def model(study, tmp_path):
    return shutil.copytree(study / "models/ensemble", tmp_path / "model")


def test_eight_patients_run_and_what_was_cross_validated_is_what_ships(study, model, tmp_path):
    predict(
        model, write_cohort(tmp_path / "same", 8, patient_id=sorted(held_out(study)["bag_id"])) / "sheet.csv"
    )
    both = read(tmp_path / "same/out/fold_predictions.csv").merge(held_out(study), on=["fold", "bag_id"])
    assert len(both) == 8
    np.testing.assert_allclose(both["p_yes_x"], both["p_yes_y"], atol=1e-9)
    assert both["predicted_x"].tolist() == both["predicted_y"].tolist()
    assert {row["model"] for row in training_curves(model)} == {"dsmirl", "attmil"}


def test_test_labels_change_nothing_and_only_new_members_are_trained(tmp_path, monkeypatch):
    trained, train = [], Fit.train_members
    monkeypatch.setattr(Fit, "train_members", lambda fit: trained.append(fit.name) or train(fit))
    columns = {"split": ["train"] * 12 + ["test"] * 4, "Age": np.arange(16) % 5 + 50}
    before = held_out(run_study(write_cohort(tmp_path, 16, **columns), **CONFIG))
    assert sorted(trained) == ["attmil", "dsmirl", "linear"]

    write_cohort(tmp_path, 16, **columns, label=["no", "yes"] * 6 + ["yes", "no"] * 2)
    shutil.rmtree(tmp_path / "results/colon/work/fits")
    after = held_out(run_study(tmp_path, **CONFIG))
    assert (after["label"] != before["label"]).all()
    pd.testing.assert_frame_equal(after.drop(columns="label"), before.drop(columns="label"), check_exact=True)

    trained.clear()
    changes = {"evaluation": CONFIG["evaluation"] | {"prevalence": 0.1}, "covariates": ["Age"]}
    study = run_study(
        tmp_path, **CONFIG | changes | {"models": ["ensemble", "clinical", "ensemble+clinical"]}
    )
    assert trained == ["clinical"]
    assert (held_out(study)["p_yes"] < before["p_yes"]).all()
    assert len(held_out(study, "ensemble+clinical")) == 4
    assert not (study / "instances/ensemble+clinical.parquet").exists()


@pytest.mark.parametrize("name", ["repeat0-fold1.safetensors", "training_data.safetensors"])
def test_a_file_with_its_second_half_zeroed_is_refused(model, name):
    content = (model / name).read_bytes()
    (model / name).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match=f"{name} .* fails its checksum"):
        Predictor(model)


def test_a_zeroed_half_is_refused_in_the_first_format_too(tmp_path):
    file = shutil.copytree(RELEASED / "models/learned", tmp_path / "model") / "repeat0-fold1.safetensors"
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match=r"repeat0-fold1 .* damaged"):
        Predictor(file.parent)


def test_a_fold_from_another_study_is_refused(study, tmp_path):
    other = run_study(write_cohort(tmp_path, 8, seed=1), **CONFIG | {"models": ["linear"]}) / "models/linear"
    for file in (study / "models/linear").glob("repeat0-fold1.*"):
        shutil.copy(file, other)
    with pytest.raises(InputError, match="belongs to another model"):
        Predictor(other)


def test_a_new_scan_of_a_training_patient_is_recognised_though_the_model_holds_no_id(model, tmp_path):
    new = write_cohort(
        tmp_path / "new", 4, seed=5, patient_id=["mrn-703", "MRN-00705", "MRN-00800", "MRN-00801"]
    )
    found = predict(model, new / "sheet.csv").set_index("bag_id")["in_training"]
    assert found.to_dict() == {"mrn-703": True, "MRN-00705": True, "MRN-00800": False, "MRN-00801": False}
    assert not [
        file for file in model.iterdir() if b"MRN" in file.read_bytes() or b"scan3" in file.read_bytes()
    ]


def test_sample_ids_that_stand_in_for_patients_match_nothing(tmp_path):
    model = run_study(write_cohort(tmp_path, 8), **CONFIG | {"models": ["linear"]}) / "models/linear"
    assert json.loads((model / "model.json").read_text())["training_data"]["patients"] == []
    new = write_cohort(tmp_path / "new", 4, seed=5)
    torch.save(torch.load(tmp_path / "scan1.pt").double(), new / "scan1.pt")  # the same features, saved anew
    assert predict(model, new / "sheet.csv")["in_training"].tolist() == [False, True, False, False]
