import logging

import pytest
import torch

from bagflow.commands import doctor as command
from bagflow.commands.checks import features, results
from bagflow.errors import InputError
from bagflow.features.encoders.encoder import cut_tiles
from bagflow.features.settings import EncoderSettings
from bagflow.utils.devices import has_onednn
from tests.slides.scenes import scene, write_svs


@pytest.fixture
def small(monkeypatch, caplog):
    """A slide of four tiles, small bags, and one call for each rate."""
    slide = scene(size_um=(512, 512))
    monkeypatch.setattr(command, "write_slides", lambda folder, **_: write_svs(folder / "a.svs", slide))
    monkeypatch.setattr(command, "INSTANCES", 200)
    monkeypatch.setattr(results, "TIMED_SECONDS", 0)
    caplog.set_level(logging.INFO, "bagflow")


@pytest.mark.skipif(not has_onednn(features.CPU), reason="this processor has no fused path")
def test_a_broken_operator_is_unused_and_the_machine_is_still_sound(
    small, resnet_weights, monkeypatch, caplog
):
    monkeypatch.setattr(torch.ops.mkldnn, "_convolution_pointwise", None)
    assert command.doctor(weights=resnet_weights, device="cpu", threads=1)
    rows = [line for line in caplog.messages if line.startswith(("ok", "unused"))]
    assert all(row.startswith("unused") == ("fused" in row) for row in rows)
    assert all("/s" in row for row in rows if row.startswith("ok"))
    assert {"reading", "macenko", "resnet50,", "spectral", "dsmirl"} <= {row.split()[1] for row in rows}


def test_tiles_in_the_wrong_places_fail(small, resnet_weights, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("bagflow.features.encoders.encoder.cut_tiles", lambda *a: cut_tiles(*a).flip(0))
    slide = features.TiledSlide(write_svs(tmp_path / "a.svs", scene(size_um=(512, 512))))
    checks = features.EncoderChecks(EncoderSettings(), resnet_weights, features.CPU, [slide])
    assert checks.extraction(threads=1).status == "FAILED"


def test_a_check_that_raises_fails_and_the_rest_still_run(small, caplog):
    assert not results.run_checks([("first", lambda: 1 / 0), ("second", lambda: results.judged(True, ""))])
    assert [line.split()[:2] for line in caplog.messages] == [["FAILED", "first"], ["ok", "second"]]


def test_a_path_is_no_encoder_name():
    with pytest.raises(InputError, match="--weights"):
        command.doctor("../weights/a.pth")
