"""Several targets and an external cohort from one clinical table, and a prediction from their models."""

import numpy as np
import pandas as pd
import pytest

from tests.stages.in_process import bagflow, read
from tests.workflow.studies import run, table, write_features

OS = {"task": "survival", "time": "Days", "event": "Status", "unit": "days"}
CONFIG = {
    "clinical": "patients.csv",
    "without": {"site": ["Oslo"]},
    "targets": {"os": OS},
    "covariates": ["Age"],
    "external": {"oslo": {"samples": "sheet.csv", "where": {"site": ["Oslo"]}}},
    "models": ["linear"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("targets"), np.random.default_rng(0)
    ids, risk = [f"P{number:02}" for number in range(40)], rng.normal(size=40)
    for number, name in enumerate(ids):
        write_features(folder / f"{name}.h5", number, risk[number])
    sheet = {
        "path": [f"{name}.h5" for name in ids],
        "patient_id": ids,
        "site": ["Leeds"] * 30 + ["Oslo"] * 10,
    }
    pd.DataFrame(sheet).to_csv(folder / "sheet.csv", index=False)
    outcomes = {
        "Days": np.ceil(500 * np.exp(-risk)),
        "Status": rng.choice(["Dead", "Alive"], 40, p=[0.7, 0.3]),
    }
    others = {"Age": rng.integers(40, 80, 40), "Size": np.where(np.arange(40) == 3, np.nan, 9 + risk)}
    pd.DataFrame({"patient_id": ids, **outcomes, **others}).to_csv(folder / "patients.csv", index=False)
    run(folder, **CONFIG)
    return folder


def test_every_model_is_measured_on_both_cohorts(folder):
    for place, patients in (("targets/os", 30), ("targets/os/external/oslo", 10)):
        counts = table(folder, f"{place}/predictions.csv").groupby("model", sort=False)["bag_id"].nunique()
        assert counts.to_dict() == dict.fromkeys(["linear", "clinical", "linear+clinical"], patients)
        leading = table(folder, f"{place}/metrics.csv").iloc[0]
        assert (leading["model"], leading["metric"]) == ("linear", "c_index")
        assert leading["value"] > 0.8


def test_predict_gives_the_external_cohorts_answers(folder, tmp_path):
    sheet = pd.read_csv(folder / "sheet.csv").query("site == 'Oslo'")
    sheet.assign(path=[folder / name for name in sheet["path"]]).to_csv(tmp_path / "new.csv", index=False)
    model = folder / "results/s/targets/os/models/linear+clinical"
    bagflow("predict", model, tmp_path / "new.csv", "--clinical", folder / "patients.csv", "--out", tmp_path)
    external = table(folder, "targets/os/external/oslo/predictions.csv").query("model == 'linear+clinical'")
    np.testing.assert_allclose(read(tmp_path / "predictions.csv")["risk"], external["risk"], atol=1e-6)


def test_adding_a_target_trains_only_that_one_on_the_same_folds(folder):
    first = folder / "results/s/targets/os"
    written = [path.stat().st_mtime_ns for path in (first / "predictions.csv", *first.glob("models/*/*"))]
    targets = {"os": OS, "size": {"task": "regression", "column": "Size"}}
    run(folder, "evaluate", **CONFIG | {"targets": targets})
    assert written == [
        path.stat().st_mtime_ns for path in (first / "predictions.csv", *first.glob("models/*/*"))
    ]
    folds = [
        table(folder, f"targets/{name}/predictions.csv").groupby("bag_id")["fold"].first() for name in targets
    ]
    assert folds[0].drop("P03").equals(folds[1])


def test_a_patient_in_both_cohorts_stops_the_run(folder):
    assert "in the study too" in run(folder, fails=True, **CONFIG | {"without": {}})
