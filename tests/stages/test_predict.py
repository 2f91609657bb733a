"""A model that has left its study."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score

from bagflow.datasets.phantoms import write_phantoms
from bagflow.mil.explanation import Explanation, of_folds
from tests.slides.scenes import scene, write_svs
from tests.stages.in_process import bagflow, read, run_study
from tests.workflow.studies import write_sheet, write_slide


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "results/colon/models/dsmirl", tmp_path / "moved")


@pytest.fixture
def predict(trained, model, tmp_path):
    def run(*inputs, **expected):
        store = trained / "results/_store"
        return bagflow("predict", model, *inputs, "--out", tmp_path / "out", "--store", store, **expected)

    return run


def assert_folds_repeat_their_held_out_answers(study, out):
    held_out = pd.read_parquet(study / "work/predictions/dsmirl.parquet")
    both = read(out / "fold_predictions.csv").merge(held_out, on=["repeat", "fold", "bag_id"])
    assert len(both) == len(read(out / "predictions.csv"))
    column = held_out.columns[-1]
    np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], atol=1e-6)


def test_training_slides_are_recognised_under_any_name_and_never_measured(trained, model, tmp_path):
    copies = [shutil.copy(trained / f"{n}.svs", tmp_path / f"copy{n}.svs") for n in range(2)]
    rows = [{"path": path, "sample_id": n, "label": ["normal", "tumour"][n]} for n, path in enumerate(copies)]
    write_sheet(tmp_path, rows)
    shown = bagflow("predict", model, tmp_path / "sheet.csv", "--out", out := tmp_path / "out")

    assert_folds_repeat_their_held_out_answers(trained / "results/colon", out)
    predictions, folds = read(out / "predictions.csv"), read(out / "fold_predictions.csv")
    np.testing.assert_allclose(predictions["p_tumour"], folds.groupby("bag_id")["p_tumour"].mean())
    assert predictions["in_training"].all()
    assert "training data" in shown
    assert not (out / "metrics.csv").exists()


def test_external_validation_keeps_the_models_classes_and_survives_a_bad_slide(predict, tmp_path):
    rows = [{"path": f"{n}.svs", "label": ["Normal", "TUMOR"][n % 2], "site": "<b>"} for n in range(4)]
    for number, row in enumerate(rows):
        write_slide(tmp_path / row["path"], 100 + number, lesion=number % 2)
    (tmp_path / "bad.svs").write_bytes(b"no slide")
    rows[3]["label"] = ""
    write_sheet(tmp_path, [*rows, {"path": "bad.svs", "label": "normal"}])
    shown, out = predict(tmp_path / "sheet.csv"), tmp_path / "out"

    predictions = read(out / "predictions.csv")
    assert predictions["label"].fillna("").tolist() == ["normal", "tumour", "normal", ""]
    assert (predictions["predicted"] == "tumour").equals(predictions["p_tumour"] > 0.5)
    assert not predictions[["in_training", "far_from_training"]].any(axis=None)
    auroc = read(out / "metrics.csv").set_index("metric")["value"]["auroc"]
    assert auroc == roc_auc_score([0, 1, 0], predictions["p_tumour"][:3])
    assert shown.strip().splitlines()[-1].startswith("  bad:")
    assert "&lt;b&gt;" in (out / "report.html").read_text()
    assert {path.name for path in out.glob("*/dsmirl/3.*")} == {"3.jpg", "3.geojson"}

    write_sheet(tmp_path, rows[1:2])
    assert "Encoding" not in predict(tmp_path / "sheet.csv")
    assert np.isnan(read(out / "metrics.csv").set_index("metric")["value"]["auroc"])


def test_slides_and_sheets_together_and_a_stranger(trained, predict, tmp_path):
    pixels = scene(size_um=(512, 512))
    pixels[256:-256, 256:-256] = np.random.default_rng(0).integers((150, 0, 100), 200, (512, 512, 3))
    write_svs(tmp_path / "strange.svs", pixels, mpp=None)
    write_sheet(tmp_path, [{"path": trained / f"{n}.svs", "patient_id": "007"} for n in (0, 1)])
    assert "pixel size" in predict(tmp_path / "strange.svs", fails=True)
    shown = predict(tmp_path / "strange.svs", tmp_path / "sheet.csv", "--mpp", 0.5)

    predictions = read(tmp_path / "out/predictions.csv").set_index("bag_id")
    assert predictions["far_from_training"].to_dict() == {"007": False, "strange": True}
    assert "Far outside" in shown
    instances = pd.read_parquet(tmp_path / "out/instances")
    assert instances.groupby("sample_id").size().to_dict() == {"0": 4, "1": 4, "strange": 4}


@pytest.mark.parametrize(
    ("chosen", "agreed"),
    [([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0]], [1, 1, 0, 0]), (np.eye(3, 4), [1, 1, 1, 0])],
)
def test_folds_vote_on_representatives(chosen, agreed):
    folds = [
        Explanation(
            np.array([1 - p, p]), np.zeros((4, 2)), np.full(4, p), np.zeros(4), np.bool_(own), np.full(4, n)
        )
        for n, (p, own) in enumerate(zip((0.1, 0.5, 0.6), chosen, strict=True))
    ]
    together = of_folds(folds)
    assert (together.representative.tolist(), together.cluster[0]) == (agreed, 1)
    np.testing.assert_allclose([together.answer[1], together.probability[0]], 0.4)


def test_the_folder_holds_only_json_and_safetensors_and_nothing_of_the_cohort(trained, model):
    assert {path.suffix for path in model.iterdir()} == {".json", ".safetensors"}
    text = "".join(path.read_text() for path in model.glob("*.json"))
    assert not [word for word in (trained.name, ".svs", "results", '"11"') if word in text]
    card = json.loads((model / "model.json").read_text())
    assert (card["decision"]["threshold"], card["task"]["positive"]) == (0.5, "tumour")
    held_out = pd.read_parquet(trained / "results/colon/work/predictions/dsmirl.parquet")
    assert card["cohort"]["counts"] == held_out["label"].value_counts().to_dict()
    auroc = roc_auc_score(held_out["label"], held_out["p_tumour"])
    assert card["performance"]["auroc"]["value"] == pytest.approx(auroc)


def test_other_weights_are_refused(trained, predict, resnet_weights, tmp_path):
    state = load_file(resnet_weights)
    save_file(state | {"conv1.weight": state["conv1.weight"] * 2}, other := tmp_path / "other.safetensors")
    assert "other weights" in predict(trained / "0.svs", "--weights", other, fails=True)
    assert not (tmp_path / "out/predictions.csv").exists()


def test_other_preprocessing_is_refused(trained, model, predict):
    card = json.loads((model / "model.json").read_text())
    card["preprocessing"]["encoder"]["input_px"] = 256
    (model / "model.json").write_text(json.dumps(card))
    assert "`encoder.input_px` is 224, not 256" in predict(trained / "0.svs", fails=True)


def test_wrong_input_is_named(trained, model, predict, tmp_path):
    write_sheet(tmp_path, [{"path": trained / "0.svs", "label": "polyp"}])
    assert "but not `polyp`" in predict(tmp_path / "sheet.csv", fails=True)
    (tmp_path / "a.nii").write_bytes(b"0")
    assert "cannot be applied to CT volumes" in predict(tmp_path / "a.nii", fails=True)
    (model / "repeat0-fold1.safetensors").write_bytes(b"half")
    assert "repeat0-fold1" in predict(trained / "0.svs", fails=True)
    (model / "model.json").unlink()
    assert "is not a model" in predict(trained / "0.svs", fails=True)


def test_a_users_files_are_never_replaced(trained, model, tmp_path):
    (tmp_path / "samples.csv").write_text("mine")
    assert "Choose another" in bagflow("predict", model, trained / "0.svs", "--out", tmp_path, fails=True)
    assert (tmp_path / "samples.csv").read_text() == "mine"


def test_ct_with_frozen_clusters(tmp_path):
    write_phantoms(tmp_path, 8, seed=0)
    config = {"samples": "samples.csv", "airs": {"features": "frozen"}, "training": {"epochs": 1}}
    study, out = run_study(tmp_path, **config), tmp_path / "out"
    volume, store = tmp_path / "phantom-001.nii.gz", tmp_path / "results/_store"
    bagflow("predict", study / "models/dsmirl", volume, "--out", out, "--store", store)
    assert_folds_repeat_their_held_out_answers(study, out)
    assert (out / "heatmaps/dsmirl/phantom-001.jpg").exists()
    assert "CT volumes" in bagflow("export", study, "--format", "clam", "--out", out, fails=True)


def test_as_snakemake_jobs(trained, model, tmp_path):
    options = ["--out", "out", "--store", trained / "results/_store", "--snakemake=--cores 1"]
    command = [sys.executable, "-m", "bagflow", "predict", model, trained / "1.svs", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_folds_repeat_their_held_out_answers(trained / "results/colon", tmp_path / "out")
    assert (tmp_path / "out/report.html").exists()


def test_help_and_the_default_encoder_import_nothing_that_they_do_not_need(resnet_weights):
    script = f"""
import sys, pathlib, bagflow.cli
assert not {{"numpy", "pydantic"}} & sys.modules.keys()
import bagflow.commands.predict
assert not {{"torch", "h5py"}} & sys.modules.keys()
from bagflow.features.encoders.encoder import Encoder, EncoderSettings, torch
Encoder(EncoderSettings(), pathlib.Path({str(resnet_weights)!r}), torch.device("cpu"))
assert not {{"timm", "transformers"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_users_own_folders_in_out_are_left_alone(trained, tmp_path):
    model = shutil.copytree(trained / "results/colon/models/dsmirl", tmp_path / "models/colon")
    bagflow("predict", model, trained / "1.svs", "--out", tmp_path)
    assert (model / "model.json").exists()


def test_a_training_slide_is_recognised_after_its_description_was_edited(trained, predict, tmp_path):
    with tifffile.TiffFile(shutil.copy(trained / "1.svs", tmp_path / "edited.svs"), mode="r+b") as tiff:
        description = tiff.pages.first.tags["ImageDescription"]
        description.overwrite(description.value + "|Anonymised = yes")
    predict(tmp_path / "edited.svs")
    assert read(tmp_path / "out/predictions.csv")["in_training"].tolist() == [True]
