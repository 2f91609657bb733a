"""What the page is told about each kind of result, task and scan."""

import shutil
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import InputError
from bagflow.features.tile_sets import load_tile_set
from bagflow.readers.base import TISSUE
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.settings import CT
from bagflow.render.layers import layers_of
from bagflow.render.wording import WARNINGS
from bagflow.study.paths import ResultPaths
from bagflow.tasks import Classification, Ordinal, Regression, Survival
from bagflow.viewer.instances import cohort_gallery
from bagflow.viewer.site import Site
from tests.ct.scans import FORMATS, MARKER, body
from tests.evaluation.predictors import THREE, TWO
from tests.slides.scenes import scene, write_svs
from tests.stages.in_process import bagflow
from tests.viewer.folders import data_of, finished, instance_rows, rescanned

TASKS = {
    "two": TWO,
    "no negative": Classification(names=("normal", "tumour")),
    "three": THREE,
    "findings": Classification(names=("a", "b", "c"), negative="a"),
    "grades": Ordinal(names=("G1", "G2", "G3")),
    "regression": Regression(),
    "survival": Survival(unit="days", horizon=100),
}


def support(task, rows, call):
    """How much each tile speaks for a call, worked out for each task apart."""
    if task is TASKS["findings"] and call["predicted"] == "a":
        return -rows[["p_b", "p_c"]].max(axis=1)
    if task.kind == "classification" and len(task.classes) == 3:
        return rows[f"p_{call['predicted']}"]
    if task.kind == "regression":
        return (rows["score"] - 0.5) * np.sign(call["predicted"] - call["training_mean"])
    if task.kind == "survival":
        return (rows["score"] - 0.5) * (1 if call["risk_group"] == "high" else -1)
    return (rows["probability"] - 0.5) * (1 if call["predicted"] in ("tumour", "G2", "G3") else -1)


@pytest.mark.parametrize("task", TASKS.values(), ids=list(TASKS))
def test_each_task_has_its_scores_and_the_tiles_for_its_call(tmp_path, cohort, task):
    paths = ResultPaths(finished(tmp_path / "s", task, 8, slide=cohort / "work/slide.svs"))
    site, instances = Site(paths.folder), pd.read_parquet(paths.instances("dsmirl"))
    calls = pd.read_parquet(paths.predictions("dsmirl")).set_index("bag_id")
    for case in data_of(site.get("data/0/0/cases.js"))["cases"][:-1]:
        rows, scores = instances[instances["sample_id"] == case["id"]], site.scores(0, 0, case["scan"])
        *layers, attention = (np.frombuffer(b64decode(text), "<u2") / 65535 for text in scores["scores"])
        np.testing.assert_allclose(np.transpose(layers), rows[[x.column for x in layers_of(task)]], atol=1e-5)
        np.testing.assert_allclose(attention, rows["attention"].to_numpy().argsort().argsort() / 3, atol=1e-5)
        wanted, (shown, against) = support(task, rows, calls.loc[case["patient"]]), scores["evidence"]
        assert shown["title"].startswith("Towards G3" if case["answers"][0][1] == "G2" else "For the call")
        if shown["tiles"] or wanted.max() > 0:
            assert shown["tiles"][0]["at"] == rows.loc[wanted.idxmax(), ["x", "y"]].tolist()
        if against["tiles"] and len(layers) == 1:
            assert against["tiles"][0]["at"] == rows.loc[wanted.idxmin(), ["x", "y"]].tolist()


def test_the_gallery_has_each_top_samples_best_tile_of_the_first_repeat(tmp_path):
    rng, coords = np.random.default_rng(0), np.c_[np.arange(3000), np.arange(3000)]
    rows = pd.concat(
        instance_rows(coords, rng.random(3000) * rng.random()).assign(sample_id=f"s{n}", repeat=repeat)
        for repeat in (0, 1)
        for n in range(30)
    )
    rows.to_parquet(tmp_path / "a.parquet", index=False, row_group_size=7000)
    (group,) = cohort_gallery(tmp_path / "a.parquet", TWO, {f"s{n}" for n in range(1, 30)})
    rows = rows.query("repeat == 0 and sample_id != 's0'").sort_values("probability", ascending=False)
    best = rows.drop_duplicates("sample_id")[:24]
    assert [(t["sample"], t["row"], t["at"][0]) for t in group["tiles"]] == list(
        zip(best["sample_id"], best["x"], best["x"], strict=True)
    )


def test_targets_and_external_cohorts_are_found_from_any_level(tmp_path, cohort):
    slide, top = cohort / "work/slide.svs", ResultPaths(tmp_path / "s")
    finished(top.target("msi").folder, slide=slide, covariates=["Age"])
    finished(top.target("msi").external("oslo").folder, patients=12, slide=slide, external=True)
    finished(top.target("os").folder, TASKS["survival"], slide=slide)
    order = ["dsmirl+clinical", "dsmirl", "clinical"]
    pd.DataFrame({"model": order}).to_csv(top.target("msi").table("predictions"))
    site = Site(top.folder)
    assert [result["title"] for result in site.index()["results"]] == ["msi", "msi · oslo", "os"]
    models = [model["name"] for model in site.index()["results"][0]["models"]]
    assert models == order
    scored_by = {name: site.cases(0, number)["scoredBy"] for number, name in enumerate(models)}
    assert scored_by == {"dsmirl": "DSMIRL", "clinical": None, "dsmirl+clinical": "DSMIRL"}
    assert site.case_list(0, 0).scans == site.case_list(2, 0).scans
    assert not set(site.case_list(0, 0).scans.values()) & set(site.case_list(1, 0).scans.values())
    first = Site(top.target("msi").external("oslo").folder).cases(0, 0)["cases"][0]
    assert (first["warnings"], first["origin"]) == (
        [WARNINGS["far_from_training"]],
        "mean of its folds",
    )
    with pytest.raises(InputError, match="holds no results"):
        Site(tmp_path)


def test_a_slide_that_is_gone_or_another_is_not_shown_and_a_moved_one_is_found(tmp_path):
    def problem(**options):
        site = Site(folder, **options)
        site.case_list(0, 0)
        described = site.describe(0)
        assert site.get("scans/0/overview.jpg")
        assert bool(described["pyramid"]) == bool(site.get("scans/0/tiles/256_256.jpg"))
        assert bool(described["pyramid"]) != bool(described["problem"])
        return described["problem"]

    slide = (folder := finished(tmp_path / "s")) / "work/slide.svs"
    (tmp_path / "moved").mkdir()
    shutil.move(slide, tmp_path / "moved")
    assert "is not there" in problem()
    assert problem(scans=tmp_path / "moved") is None
    write_svs(slide, scene())
    assert "another size" in problem()


def test_results_that_a_run_has_replaced_are_not_mixed_with_the_old_ones(tmp_path, cohort):
    paths = ResultPaths(finished(tmp_path / "s", slide=cohort / "work/slide.svs"))
    site = Site(paths.folder)
    assert "scores" in site.scores(0, 0, 0)
    paths.predictions("dsmirl").write_bytes(b"half")
    assert site.scores(0, 0, 0)["outdated"]
    with pytest.raises(InputError, match="damaged"):
        Site(paths.folder).cases(0, 0)


def test_the_tissue_is_outlined_where_the_mask_has_it(server, cohort):
    tile_set = load_tile_set(cohort / "work/tiles.npz")
    lines = [np.reshape(line, (-1, 2)) for line in server.site.describe(0)["outlines"]["tissue"]]
    (area,) = shapely.polygonize(list(map(shapely.LineString, lines))).geoms
    rows, columns = np.nonzero(tile_set.mask == TISSUE)
    edges = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * tile_set.downsample
    np.testing.assert_allclose(area.bounds, edges, atol=1)
    assert area.area == pytest.approx(len(rows) * tile_set.downsample**2, rel=0.02)


@pytest.mark.parametrize("name", ["dicom", "nifti-pir"])
def test_a_patch_lies_over_its_anatomy_in_any_orientation(tmp_path, cohort, name):
    def scores(tile_set):
        return [patch.any() for patch in Volumes(ct).tiles(ImageSource(path=path), tile_set, tile_set.coords)]

    path, ct = (
        FORMATS[name](tmp_path, body()),
        CT(window={"level": 1100, "width": 2}, instances="patches", size=48),
    )
    folder = finished(tmp_path / "s", slide=cohort / "work/slide.svs")
    rescanned(folder, path, scores, kind="volume", ct=ct)
    site = Site(folder)
    site.case_list(0, 0)
    described, data = site.describe(0), site.scores(0, 0, 0)
    places = np.transpose([np.frombuffer(b64decode(text), "<f4") for text in data["places"]])
    marked = places[np.frombuffer(b64decode(data["scores"][0]), "<u2") > 0]
    assert len(set(marked[:, 2])) == len(body()[MARKER]) == 2
    for left, top, index in marked:
        picture = Image.open(BytesIO(site.get(f"scans/0/images/0_{index:.0f}.jpg")))
        zoom, side = picture.width / described["size"][0], described["side"]
        assert picture.height / described["size"][1] == pytest.approx(zoom, rel=0.02)
        assert np.max(picture.crop([edge * zoom for edge in (left, top, left + side, top + side)])) > 100
    assert site.get("scans/0/images/0_12.jpg") is site.get("scans/0/images/1_0.jpg") is None


def test_a_trained_study_and_a_prediction_show_what_their_tables_hold(trained, tmp_path):
    study = trained / "results/colon"
    slides, store = sorted(trained.glob("*.svs"))[:2], trained / "results/_store"
    bagflow(
        "predict",
        study / "models/dsmirl",
        *slides,
        "--out",
        tmp_path,
        "--store",
        store,
    )
    for folder, count in ((study, 12), (tmp_path, 2)):
        site = Site(folder)
        model = site.results[0].models.index("dsmirl")
        cases = site.cases(0, model)["cases"]
        calls = pd.read_parquet(ResultPaths(folder).predictions("dsmirl"))["predicted"]
        assert sorted(case["answers"][0][1] for case in cases) == sorted(calls)
        assert len(cases) == count
        assert site.describe(0)["problem"] is None
        assert len(b64decode(site.scores(0, model, 0)["places"][0])) == 4 * 4
