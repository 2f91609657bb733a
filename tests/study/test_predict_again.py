"""What `bagflow predict` does to a folder that it has written before, or may not write."""

import errno
import shutil

import pytest

from bagflow.inference import predictor
from tests.stages.in_process import bagflow, read


@pytest.fixture
def predict(trained, tmp_path):
    def run(*inputs, **expected):
        model, store = trained / "results/colon/models/dsmirl", trained / "results/_store"
        return bagflow("predict", model, *inputs, "--out", tmp_path / "out", "--store", store, **expected)

    return run


def test_other_slides_set_the_earlier_answers_aside_and_the_same_slides_do_not(trained, predict, tmp_path):
    out = tmp_path / "out"
    predict(trained / "0.svs")
    mine = [out / "qupath/project.qpproj", out / "qupath/dsmirl/corrected.geojson"]
    for path in mine:
        path.write_text("mine")
    predict(trained / "0.svs")
    assert not (out / "earlier").exists()
    shown = predict(trained / "1.svs")
    (earlier,) = out.glob("earlier/*")
    assert str(earlier) in shown
    assert [read(folder / "predictions.csv")["bag_id"].item() for folder in (earlier, out)] == ["0", "1"]
    assert [path.name for path in out.glob("heatmaps/dsmirl/*")] == ["1.jpg"]
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_a_refused_prediction_does_not_claim_the_folder(trained, predict, tmp_path):
    (tmp_path / "sheet.csv").write_text("path\nabsent.svs\n")
    (tmp_path / "bad.svs").write_text("no slide")
    for given in ("sheet.csv", "bad.svs"):
        predict(tmp_path / given, fails=True)
        assert not (tmp_path / "out").exists()


def test_a_folder_of_slides_and_a_pixel_size_that_contradicts_them(trained, predict, tmp_path):
    (slides := tmp_path / "slides/batch").mkdir(parents=True)
    shutil.copy(trained / "0.svs", slides.parent), shutil.copy(trained / "1.svs", slides)
    (slides.parent / "notes.docx").touch()
    assert "where the file itself states 0.5" in predict(slides.parent, "--mpp", 0.4)
    assert read(tmp_path / "out/predictions.csv")["bag_id"].tolist() == ["0", "1"]


def test_a_full_disk_is_named(trained, predict, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(predictor, "write_csv", full)
    assert "The disk is full" in predict(trained / "0.svs", fails=True)
