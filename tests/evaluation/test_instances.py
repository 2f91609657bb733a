import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from bagflow.evaluation.collapse import collapses
from bagflow.evaluation.localisation import inside, localisation
from tests.evaluation.predictors import TWO, table


def test_a_tile_is_lesion_from_half_of_its_area():
    corners = np.array([[0, 0], [15, 0], [16, 0], [40, 40], [15, 15]])
    assert inside(shapely.box(0, 0, 20, 20), corners, 10).tolist() == [True, True, False, False, False]


def test_tiles_are_pooled_and_representatives_are_judged_slide_by_slide():
    rng = np.random.default_rng(0)
    names = np.repeat(["large", "small", "normal"], [400, 40, 100])
    lesion = (rng.random(len(names)) < np.where(names == "large", 0.4, 0.1)) & (names != "normal")
    scores = rng.normal(lesion).round(1)
    tiles = pd.DataFrame(
        {
            "repeat": 0,
            "sample_id": names,
            "lesion": lesion,
            "probability": scores,
            "representative": scores > 1,
        }
    )
    slides = [tiles[names == name] for name in ("large", "small")]
    precision, recall = (
        np.mean([score(s["lesion"], s["representative"]) for s in slides])
        for score in (precision_score, recall_score)
    )
    assert localisation(tiles).set_index("metric")["value"].to_dict() == pytest.approx(
        {
            "tile_auroc": roc_auc_score(lesion, scores),
            "representative_precision": precision,
            "representative_recall": recall,
            "representative_enrichment": precision / np.mean([s["lesion"].mean() for s in slides]),
        }
    )
    assert localisation(tiles.assign(representative=True))["metric"].tolist() == ["tile_auroc"]
    assert localisation(tiles.assign(lesion=False))["value"].isna().all()


@pytest.mark.parametrize(
    ("scores", "attention", "signs"),
    [
        ([0.1, 0.9] * 3, [0.7, 0.3, 0], []),
        ([0.499, 0.501] * 3, [0.7, 0.3, 0], ["gives every patient nearly the same probability"]),
        ([0.6, 0.9] * 3, [0.7, 0.3, 0], ["calls every patient tumour"]),
        ([0.6, 0.9], [0.7, 0.3, 0], []),
        ([0.1, 0.9] * 3, [0.501, 0.499, 0], ["gives every tile nearly the same attention"]),
        ([0.1, 0.9] * 3, [1, 0, 0], []),
    ],
)
def test_a_collapse_is_named(scores, attention, signs):
    instances = pd.DataFrame({"repeat": 0, "fold": 0, "sample_id": "s", "attention": attention})
    instances["representative"] = instances["attention"] > 0
    assert collapses(table(np.arange(len(scores)) % 2, scores), instances, TWO)["sign"].tolist() == signs
