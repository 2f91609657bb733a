"""One study with two slides a patient, awkward ids and faulty files, from sheet to report."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import zarr
from sklearn import metrics

from bagflow.mil.io import load_models
from tests.slides.scenes import write_faulty_cohort
from tests.workflow.studies import LESION, run, table, write_sheet, write_slide

PATIENTS = ["007", "8", "1e5", "1.10", "case 1,(a)'.v2", "é/..", "<script>", "p $(id)"]
CONFIG = {"airs": {"clusters": 2}, "training": {"epochs": 15}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("étude 1")
    (folder / "lesion.geojson").write_text(json.dumps(shapely.box(256, 256, 512, 512).__geo_interface__))
    rows = []
    for number, patient in enumerate(PATIENTS):
        for part in "ab":
            lesion = number % 2 and part == "b"
            path = write_slide(folder / f"{number} {part}.svs", len(rows), lesion)
            rows.append(
                {
                    "path": path.name,
                    "sample_id": f"{patient}-{part}",
                    "patient_id": patient,
                    "label": "tumour" if number % 2 else "normal",
                    "annotation": "lesion.geojson" if lesion else "",
                }
            )
    for name, path in write_faulty_cohort(folder).items():
        rows.append(
            {
                "path": path.name,
                "sample_id": name,
                "patient_id": name,
                "label": "" if name == "corrupt" else "normal",
            }
        )
    write_sheet(folder, rows)
    (folder / "terminal").write_text(run(folder, **CONFIG))
    return folder


def bag_of(study, patient):
    samples = table(study, "samples.csv").query("patient_id == @patient")
    return [zarr.open_group(study / "results/s" / path, mode="r") for path in samples["features"]]


def test_every_faulty_slide_is_accounted_for(study):
    samples = table(study, "samples.csv").set_index("sample_id")
    excluded = samples.query("status == 'excluded'")["reason"]
    assert sorted(excluded.index) == ["blank", "empty", "truncated"]
    assert samples.loc["corrupt", ["status", "n_instances", "n_dropped"]].tolist() == ["ok", 76, 4]
    assert (samples.drop([*excluded.index, "corrupt"])["n_instances"] == 4).all()
    last_lines = "\n".join((study / "terminal").read_text().splitlines()[-8:])
    report = (study / "results/s/report.html").read_text()
    for name, reason in excluded.items():
        assert f"{name}: {reason}" in last_lines
        assert report.index(f"<b>{name}</b>") < report.index("<h2")
    assert "<script>" not in report


def test_each_patient_is_tested_once_and_never_trained_on_in_that_fold(study):
    folds, predictions = table(study, "folds.csv"), table(study, "predictions.csv")
    assert not folds.duplicated(["repeat", "fold", "patient_id"]).any()
    tested = folds.query("role == 'test'").set_index("patient_id")["fold"]
    assert sorted(tested.index) == sorted(predictions["bag_id"]) == sorted(PATIENTS)
    assert predictions.set_index("bag_id")["fold"].to_dict() == tested.to_dict()


def test_a_patients_slides_are_one_bag_in_which_each_tile_keeps_its_slide(study):
    instances = pd.read_parquet(study / "results/s/instances")
    models = load_models(study / "results/s/models/dsmirl", "cpu")
    for row in table(study, "predictions.csv").itertuples():
        stores = bag_of(study, row.bag_id)
        (expected,) = models[0, row.fold].explain(
            [np.concatenate([store["features"][:] for store in stores])]
        )
        assert row.p_tumour == pytest.approx(expected.answer[1], abs=1e-4)
        for part, store, scores in zip("ab", stores, np.split(expected.probability, 2), strict=True):
            own = instances[instances["sample_id"] == f"{row.bag_id}-{part}"]
            np.testing.assert_array_equal(own[["x", "y"]], store["coords"][:])
            np.testing.assert_allclose(own["probability"], scores, atol=1e-4)
        both = instances[instances["sample_id"].str[:-2] == row.bag_id]
        assert both["attention"].sum() == pytest.approx(1, abs=1e-5)
        assert both.loc[both["probability"].idxmax(), "representative"]
        if row.label == "tumour":
            features = stores[1]["features"][:].astype(float)
            odd_one_out = np.linalg.norm(features - features.mean(0), axis=1).argmax()
            assert tuple(stores[1]["coords"][odd_one_out]) == LESION


def test_metrics_are_scikit_learns(study):
    predictions, ours = (
        table(study, "predictions.csv"),
        table(study, "metrics.csv").set_index("metric")["value"],
    )
    truth, called = predictions["label"] == "tumour", predictions["predicted"] == "tumour"
    assert ours["auroc"] == pytest.approx(metrics.roc_auc_score(truth, predictions["p_tumour"]))
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(truth, called))
    assert ours["f1"] == pytest.approx(metrics.f1_score(truth, called))


def test_each_slide_has_a_heatmap(study):
    assert len(list((study / "results/s/heatmaps/dsmirl").glob("*.jpg"))) == 2 * len(PATIENTS)


def test_a_second_run_does_nothing(study):
    assert "Nothing to be done" in run(study, **CONFIG)


def test_too_many_exclusions_stop_training(study):
    assert "3 of 19 labelled samples are excluded" in run(study, fails=True, study="strict", max_excluded=0.1)
    assert not (study / "results/strict/work/fits").exists()
