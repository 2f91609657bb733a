from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bagflow.config import Config
from bagflow.stages import ablation
from bagflow.stages.requests import Train
from bagflow.study.ablation import Ablation, AblationPlan
from bagflow.study.manifest import Plan
from tests.evaluation.studies import fabricate


@pytest.fixture
def planned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(12):
        Path(f"{number}.svs").write_text(str(number))
    Path("s.csv").write_text("path,label\n" + "".join(f"{n}.svs,{n % 2}\n" for n in range(12)))
    return lambda **settings: AblationPlan(Plan(Config(samples="s.csv", study="s", **settings)))


def test_the_variants_are_the_papers(planned):
    plan = planned(evaluation={"folds": 3, "repeats": 2, "seed": 7}, training={"epochs": 3})
    modules, methods = (plan.summary.comparisons[name].rows.values() for name in ("modules", "clustering"))
    trained = {name: Train.load(Path(plan.requests[f"ablate-{name}"])) for name in plan.summary.fits}
    assert [(trained[name].airs.pooling, trained[name].airs.clusters) for name in modules] == [
        ("label", 1),
        ("label", 4),
        ("dual", 4),
    ]
    assert len({trained[name].airs.clustering for name in methods}) == 5
    assert {(len(job.folds), job.seed, job.training.epochs) for job in trained.values()} == {(6, 7, 3)}


@pytest.mark.parametrize(
    ("settings", "reused"),
    [
        ({}, ["dual-spectral-k4"]),
        ({"airs": {"features": "frozen", "clusters": 5}}, ["dual-spectral-k5-frozen"]),
        ({"airs": {"pooling": "label", "clusters": 1, "clustering": "kmeans"}}, ["label-k1"]),
        ({"airs": {"clustering": "dbscan"}}, ["dual-dbscan"]),
        ({"models": ["attmil"]}, []),
    ],
)
def test_what_the_study_trains_is_not_trained_twice(planned, settings, reused):
    summary = planned(**settings).summary
    assert [name for name, fits in summary.fits.items() if "ablation" not in fits[0].parts] == reused
    counts = summary.comparisons["clusters"].rows
    assert all(variant.endswith(f"-k{count}") for count, variant in counts.items())


def test_each_row_is_its_own_variants_result(planned):
    wanted = planned(models=["attmil"]).summary
    folder = Path("made").absolute()
    fabricate(folder, [f"s{number}" for number in range(12)])
    predictions = pd.read_parquet(folder / "work/predictions/dsmirl.parquet")
    rng, aurocs = np.random.default_rng(0), {}
    for name, (fit,) in wanted.fits.items():
        fit.mkdir(parents=True)
        own = predictions.assign(p_tumour=rng.random(12))
        own.to_parquet(fit / "predictions-0.parquet")
        (fit / "instances-0.parquet").symlink_to(folder / "instances/dsmirl.parquet")
        aurocs[name] = roc_auc_score(own["label"], own["p_tumour"])
    ablation.run(Ablation(**dict(wanted) | {"folder": folder}), threads=1)
    for name, comparison in wanted.comparisons.items():
        rows = pd.read_csv(folder / f"ablation/{name}.csv").query("metric == 'auroc'")
        expected = np.array([aurocs[variant] for variant in comparison.rows.values()])
        np.testing.assert_allclose(rows["value"], expected)
        np.testing.assert_allclose(rows["difference"].fillna(0), expected - aurocs[comparison.reference])
    assert "+ AIRS + MIRL" in (folder / "ablation.html").read_text()
