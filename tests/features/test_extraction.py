"""The tile and extract stages, from a sheet to the store."""

import errno
import json
import logging

import numpy as np
import openslide
import pytest
import torch
from scipy.ndimage import gaussian_filter

from bagflow.config import load_config
from bagflow.features.sharpness import BLURRED, read_sharpness
from bagflow.features.store import Store
from bagflow.readers.slides.modality import Slides
from bagflow.study.planning import plan_study
from bagflow.utils.devices import has_onednn
from tests.features.plain import cosines, plain_features
from tests.slides.scenes import scene, write_svs
from tests.stages.in_process import bagflow, read, run_study
from tests.workflow.studies import write_cohort, write_sheet

SMALL = {"size_um": (512, 512)}


def write_slides(folder, **pictures):
    for name, pixels in pictures.items():
        write_svs(folder / f"{name}.svs", pixels)
    write_sheet(folder, [{"path": f"{name}.svs"} for name in pictures])


def extracted(folder, **config):
    study = run_study(folder, until="collect", **config)
    samples = read(study / "samples.csv").set_index("sample_id")
    return {name: Store(study / path) for name, path in samples["features"].dropna().items()}


def fail_on(monkeypatch, method, name, error):
    works = getattr(Slides, method)

    def fails(self, scan, *arguments):
        if scan.path.name == name:
            raise error
        return works(self, scan, *arguments)

    monkeypatch.setattr(Slides, method, fails)


@pytest.mark.parametrize("method", ["find_tiles", "open"])
def test_an_unforeseen_error_excludes_one_slide_but_a_broken_machine_none(tmp_path, monkeypatch, method):
    write_cohort(tmp_path, 3)
    # Without this, the tile stage would be the first to open the slide.
    monkeypatch.setattr("bagflow.features.tiling.with_sharpness", lambda modality, scan, tile_set: tile_set)
    with monkeypatch.context() as patch:
        fail_on(patch, method, "1.svs", OSError(errno.EIO, "Input/output error"))
        with pytest.raises(OSError, match="Input/output"):
            extracted(tmp_path)
    assert not list(tmp_path.glob("results/_store/failures/*"))

    fail_on(monkeypatch, method, "1.svs", ZeroDivisionError("division by zero"))
    assert extracted(tmp_path).keys() == {"0", "2"}
    reason = read(tmp_path / "results/colon/samples.csv").set_index("sample_id").loc["1", "reason"]
    assert "ZeroDivisionError (division by zero)" in reason


@pytest.mark.skipif(not has_onednn(torch.device("cpu")), reason="this processor has no fused path")
def test_a_run_with_a_wrong_operator_stores_right_features_and_says_so(tmp_path, monkeypatch, caplog):
    operator = torch.ops.mkldnn._convolution_pointwise
    monkeypatch.setattr(torch.ops.mkldnn, "_convolution_pointwise", lambda *a: operator(*a).flip(1))
    write_slides(tmp_path, a=scene(**SMALL))
    with caplog.at_level(logging.INFO, "bagflow"):
        store = extracted(tmp_path, device="cpu")["a"]
    assert cosines(store.features(), plain_features(tmp_path / "a.svs", store.coords(), 256)).min() > 0.999
    assert "with fused operators: its features differ" in caplog.text
    assert f"uses {store.attributes['precision']} with plain operators" in caplog.text


def test_each_tile_keeps_its_sharpness_and_none_is_dropped(tmp_path):
    pixels = scene(**SMALL)
    pixels[512:768, 256:512] = gaussian_filter(pixels[512:768, 256:512], (5, 5, 0))
    write_slides(tmp_path, a=pixels)
    store = extracted(tmp_path)["a"]
    scores = read_sharpness(store.path)
    assert len(scores) == 4
    assert store.coords()[scores < BLURRED].tolist() == [[256, 512]]
    assert np.median(scores) == pytest.approx(store.attributes["scan"]["sharpness"], rel=0.02)
    for chunk in store.path.glob("sharpness/c*"):
        chunk.unlink()
    assert read_sharpness(store.path) is None


def gaps_between_stainings(folder, usual, methods):
    """How far apart the features of a picture and of a faded copy lie, under each method."""
    density = np.log(243 / usual.clip(1)) @ [[0.9, 0.1, 0], [0.15, 0.65, 0], [0, 0, 0.7]]
    write_slides(folder, usual=usual, faded=(243 * np.exp(-density)).clip(0, 255).astype(np.uint8))
    for method in methods:
        first, second = extracted(folder, encoder={"stain": method}).values()
        assert ("stain_fit" in first.attributes) == (method != "none")
        yield np.linalg.norm(first.features().astype(float) - second.features())


def test_macenko_brings_two_stainings_closer_under_keys_of_its_own(tmp_path):
    plain, macenko = gaps_between_stainings(tmp_path, scene(**SMALL), ["none", "macenko"])
    assert macenko < plain
    assert len(list(tmp_path.glob("results/_store/features/*.zarr"))) == 4
    assert len(list(tmp_path.glob("results/_store/layouts/*.npz"))) == 2


def test_both_methods_bring_two_stainings_of_real_tissue_closer(tmp_path, data):
    with openslide.OpenSlide(data / "slides/cmu-1-small-region.svs") as slide:
        tissue = np.array(slide.read_region((1000, 800), 0, (512, 512)).convert("RGB"))
    usual = np.pad(tissue, [(256, 256), (256, 256), (0, 0)], constant_values=243)
    plain, macenko, reinhard = gaps_between_stainings(tmp_path, usual, ["none", "macenko", "reinhard"])
    assert macenko < plain / 2
    assert reinhard < plain


def test_a_slide_that_cannot_be_fitted_is_kept_as_it_is_with_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr("bagflow.features.encoders.stain.MIN_STAINED_PIXELS", 10**9)
    write_slides(tmp_path, a=scene(**SMALL))
    plain, unfitted = (extracted(tmp_path, encoder={"stain": stain})["a"] for stain in ("none", "macenko"))
    np.testing.assert_array_equal(unfitted.features(), plain.features())
    (note,) = json.loads((tmp_path / "results/colon/work/study.json").read_text())["notes"][-1:]
    assert "`a`: its stain was not normalised, since too few" in note


def test_predict_normalises_as_the_model_was_trained(tmp_path, monkeypatch):
    write_cohort(tmp_path, 8)
    study = run_study(tmp_path, models=["mean"], encoder={"stain": "macenko"})
    monkeypatch.chdir(tmp_path)
    bagflow("predict", study / "models/mean", "1.svs", "--out", "out", "--store", "fresh")
    (fresh,) = tmp_path.glob("fresh/features/*.zarr")
    trained_on = Store(study / read(study / "samples.csv")["features"][1])
    assert fresh.name == trained_on.path.name
    np.testing.assert_array_equal(Store(fresh).features(), trained_on.features())


def test_ct_has_no_stain_to_normalise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.nii.gz").write_bytes(b"volume")
    write_sheet(tmp_path, [{"path": "a.nii.gz"}])
    problems = plan_study(load_config({"samples": "sheet.csv", "encoder": {"stain": "macenko"}})).problems
    assert "`encoder.stain`" in "".join(problems)
