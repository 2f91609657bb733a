import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bagflow.mil.settings import Airs
from bagflow.render.report.ablation import write_ablation
from bagflow.study.ablation import comparisons, variant_name, variants
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from tests.evaluation.predictors import TWO
from tests.render.studies import fabricate


def test_the_variants_are_the_papers():
    tables = comparisons(Airs(), 4)
    modules = [(airs.pooling, airs.clusters) for airs in tables["modules"].rows.values()]
    assert modules == [("label", 1), ("label", 4), ("dual", 4)]
    assert len({airs.clustering for airs in tables["clustering"].rows.values()}) == 5
    assert len(variants(Airs(), 4)) == 13


@pytest.mark.parametrize("airs", [{}, {"features": "frozen", "clusters": 5}, {"clustering": "dbscan"}])
def test_each_count_of_clusters_is_a_variant_that_takes_a_count(airs):
    counts = comparisons(Airs(**airs), 4)["clusters"].rows
    assert all(variant_name(variant).endswith(f"-k{count}") for count, variant in counts.items())


def test_each_row_is_its_own_variants_result(tmp_path):
    paths = ResultPaths(tmp_path / "made")
    fabricate(paths.folder, TWO, 12, drawn=False)
    predictions = pd.read_parquet(paths.predictions("dsmirl")).drop(columns="model")
    rng, aurocs = np.random.default_rng(0), {}
    fits = {name: [tmp_path / name] for name in variants(Airs(), 4)}
    for name, (fit,) in fits.items():
        fit.mkdir()
        scored = predictions.assign(p_tumour=rng.random(12))
        scored.to_parquet(fit / "predictions.parquet")
        (fit / "instances.parquet").symlink_to(paths.instances("dsmirl"))
        aurocs[name] = roc_auc_score(scored["label"], scored["p_tumour"])
    write_ablation(Study.load(paths.study), fits, Airs(), 0, None, paths)
    for name, comparison in comparisons(Airs(), 4).items():
        rows = pd.read_csv(paths.folder / f"ablation/{name}.csv").query("metric == 'auroc'")
        expected = np.array([aurocs[variant_name(variant)] for variant in comparison.rows.values()])
        np.testing.assert_allclose(rows["value"], expected)
        reference = aurocs[variant_name(comparison.reference)]
        np.testing.assert_allclose(rows["difference"].fillna(0), expected - reference)
    assert "+ AIRS + MIRL" in paths.page("ablation").read_text()
