"""Getting weights, naming them, and planning memory for them."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from unittest.mock import Mock

import pytest

from bagflow.errors import InputError
from bagflow.features.encoders.memory import encoder_memory_mb
from bagflow.features.encoders.weights import fetch
from bagflow.features.settings import EncoderSettings


def test_gated_weights_say_how_to_get_them(monkeypatch):
    from huggingface_hub.errors import GatedRepoError

    refusal = GatedRepoError("gated", response=Mock(status_code=401, headers={}))
    monkeypatch.setattr("huggingface_hub.snapshot_download", Mock(side_effect=refusal))
    with pytest.raises(InputError, match=r"accept its terms.*HF_TOKEN.*huggingface\.co/MahmoodLab/UNI2-h"):
        fetch("uni2")


def test_a_refusing_proxy_is_named_without_a_traceback(tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(403)

    script = """
from bagflow.errors import InputError
from bagflow.features.encoders.weights import fetch
for name in ("resnet50", "uni"):
    try:
        fetch(name)
    except InputError as error:
        print(error)
"""
    with HTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower() and k[:3] != "HF_"}
        environment |= {"HTTPS_PROXY": f"http://{address}", "HF_ENDPOINT": f"https://{address}"}
        environment |= {"HF_HOME": str(tmp_path)}
        run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        proxy.shutdown()
    assert "Traceback" not in run.stderr
    assert ["HTTPS_PROXY" in line and "403" in line for line in run.stdout.splitlines()] == [True, True]


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("UNI2-h", "uni2"),
        ("hf-hub:paige-ai/Virchow2", "virchow2"),
        ("H_optimus_0", "h-optimus-0"),
        ("ResNet50", "resnet50"),
        ("bioptimus/H0-mini", "h0-mini"),
        ("paige-ai/Virchow2@main", "virchow2@main"),
        ("owkin/phikon@v1", "owkin/phikon@v1"),
    ],
)
def test_an_encoder_has_one_name(given, name):
    assert EncoderSettings(name=given).name == name


def test_wrong_names_are_explained():
    with pytest.raises(ValueError, match=r"encoder\.weights"):
        EncoderSettings(name="../weights/a.pth")
    with pytest.raises(InputError, match=r"no weights called `resnet51`.*virchow"):
        fetch("resnet51")
    with pytest.raises(InputError, match="Remove `@main`"):
        fetch("resnet50@main")


def test_a_pinned_preset_downloads_its_revision(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").touch()
    monkeypatch.setattr("huggingface_hub.snapshot_download", download := Mock(return_value=tmp_path))
    assert fetch("virchow2@abc") == tmp_path
    assert (*download.call_args.args, download.call_args.kwargs["revision"]) == ("paige-ai/Virchow2", "abc")


def test_memory_grows_with_the_encoder(tmp_path):
    def megabytes(name, weights=tmp_path / "not downloaded"):
        return encoder_memory_mb(EncoderSettings(name=name), weights, threads=4)

    (tmp_path / "small.pth").write_bytes(bytes(1000))
    assert megabytes("resnet50") == 0 < megabytes("lab/model", tmp_path / "small.pth") < megabytes("h0-mini")
    assert 1.3 * 4 * 1135 < megabytes("h-optimus-0") == megabytes("h-optimus-0@main") < megabytes("lab/model")
