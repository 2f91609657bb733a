"""With a `split` column, nothing about the test rows may reach the model."""

import shutil

import pandas as pd
import pytest

from tests.workflow.studies import run, table, write_cohort, write_sheet


@pytest.mark.parametrize("features", ["learned", "frozen"])
def test_test_labels_change_neither_weights_nor_probabilities(tmp_path, features):
    rows = [row | {"split": "test" if n > 6 else "train"} for n, row in enumerate(write_cohort(tmp_path, 10))]
    outcomes = []
    for _ in range(2):
        write_sheet(tmp_path, rows)
        terminal = run(tmp_path, "evaluate", airs={"features": features})
        assert ("Clustering" in terminal) == (features == "frozen")
        (weights,) = (tmp_path / "results/s/models/dsmirl").glob("repeat*.safetensors")
        instances = pd.read_parquet(tmp_path / "results/s/instances")
        outcomes.append((table(tmp_path, "predictions.csv"), instances, weights.read_bytes()))
        shutil.rmtree(tmp_path / "results/s")
        for row in rows[7:]:
            row["label"] = {"normal": "tumour", "tumour": "normal"}[row["label"]]

    (first, first_instances, first_weights), (second, second_instances, second_weights) = outcomes
    assert first["bag_id"].tolist() == ["7", "8", "9"]
    assert (first["label"] != second["label"]).all()
    assert first.drop(columns="label").equals(second.drop(columns="label"))
    assert first_instances.equals(second_instances)
    assert first_weights == second_weights
