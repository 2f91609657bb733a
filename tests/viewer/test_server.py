"""The server answers only its own user, only reads, and only gives what is in range."""

import hashlib
import re
import signal
import subprocess
import sys
from io import BytesIO
from itertools import product
from urllib.request import ProxyHandler, build_opener

import numpy as np
import openslide
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openslide.deepzoom import DeepZoomGenerator
from PIL import Image

from bagflow.errors import InputError
from bagflow.viewer.pyramid import TILE_PX, Pyramid
from bagflow.viewer.server import serve
from bagflow.viewer.site import ASSETS, Site
from tests.viewer.folders import request


@pytest.mark.parametrize("path", ["", "index.html", "data/0/0/cases.js", "scans/0/images/10_0_0.jpg"])
def test_every_request_needs_the_token(server, path):
    assert request(server, f"/{server.token}/{path}").status == 200
    for start in (
        "/",
        "//",
        f"/{server.token[:-1]}/",
        f"/{server.token}x/",
        "/%C3%A9/",
        f"/x/{server.token}/",
    ):
        response = request(server, start + path)
        assert response.status == 403
        assert server.token.encode() not in response.body


def test_only_local_names_are_accepted_with_any_port(server):
    def status(host):
        return request(server, f"/{server.token}/", Host=host).status

    assert server.server_address[0] == "127.0.0.1"
    assert {status(host) for host in ("localhost", "localhost:9000", "127.0.0.1:1", "[::1]:80")} == {200}
    assert {status(host) for host in ("a.invalid", "localhost.a.invalid", "localhost:1@a.invalid", "")} == {
        403
    }


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE"])
def test_other_methods_are_refused(server, method):
    assert request(server, f"/{server.token}/", method).status == 405


def test_nothing_is_cached_framed_or_shared_with_other_origins(server):
    response = request(server, f"/{server.token}/", "HEAD")
    assert (response.body, int(response.headers["Content-Length"])) == (
        b"",
        ASSETS["index.html"].stat().st_size,
    )
    assert response.headers["Cache-Control"] == "no-store"
    assert response.headers["Referrer-Policy"] == "no-referrer"
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    assert not [name for name in response.headers if name.lower().startswith("access-control")]


@pytest.mark.parametrize(
    "path",
    [
        *("../site.py", "%2e%2e/site.py", "openseadragon/../../site.py", "openseadragon", "work/study.json"),
        *("data/1/0/cases.js", "data/0/1/cases.js", "data/0/0/16.js", "scans/16/scan.js", "scans/-1/scan.js"),
        *(
            f"scans/0/images/{name}.jpg"
            for name in ("11_0_0", "10_2_0", "10_0_2", "9_1_0", "10_-1_0", "10_0")
        ),
        *("scans/0/images/label.jpg", f"scans/0/images/10_{'9' * 30}_0.jpg", "scans/0/tiles/1_1.jpg"),
    ],
)
def test_paths_and_tiles_out_of_range_are_not_found(server, path):
    assert request(server, f"/{server.token}/{path}").status == 404


def test_the_pyramid_is_openslides_and_no_picture_shows_the_green_label(server, cohort):
    def picture(path):
        return np.asarray(
            Image.open(BytesIO(request(server, f"/{server.token}/scans/0/{path}.jpg").body)), int
        )

    with openslide.OpenSlide(cohort / "work/slide.svs") as slide:
        assert "label" in slide.associated_images
        reference, shown = (
            DeepZoomGenerator(slide, TILE_PX, 0),
            [picture("overview"), picture("tiles/256_256")],
        )
        assert abs(shown[1] - np.asarray(slide.read_region((256, 256), 0, (256, 256)))[..., :3]).mean() < 4
        for level, (columns, rows) in enumerate(reference.level_tiles):
            for column, row in product(range(columns), range(rows)):
                shown.append(picture(f"images/{level}_{column}_{row}"))
                expected = np.asarray(reference.get_tile(level, (column, row)))
                assert shown[-1].shape == expected.shape
                assert abs(shown[-1] - expected).mean() < (4 if level > 8 else 12)
    assert max((pixels[..., 1] - pixels[..., 0]).max() for pixels in shown) < 40


@given(st.integers(1, 200_000), st.integers(1, 200_000), st.floats(0, 1), st.floats(0, 1), st.integers(0, 18))
def test_a_point_lies_in_the_one_tile_that_covers_it(width, height, across, down, level):
    pyramid, point = Pyramid(width, height), (int(across * (width - 1)), int(down * (height - 1)))
    (address,) = pyramid.covering(min(level, pyramid.top), point, 1)
    x, y, tile_width, tile_height, downsample = pyramid.region(*address)
    assert x <= point[0] < x + tile_width * downsample
    assert y <= point[1] < y + tile_height * downsample


def test_the_vendored_library_is_unchanged_and_has_its_licence():
    library = ASSETS["openseadragon/openseadragon.min.js"].read_bytes()
    checksum = "14d587cd3ee7c4861f1a41077ce642029364a21029956ba635bd8fb1202cf9ad"  # of version 6.1.1
    assert hashlib.sha256(library).hexdigest() == checksum
    assert "Redistribution and use" in ASSETS["openseadragon/LICENSE.txt"].read_text()


def test_the_command_prints_one_address_changes_nothing_and_imports_no_torch(cohort):
    def files():
        return {path: path.stat().st_mtime_ns for path in cohort.rglob("*")}

    def heed_ctrl_c():  # a shell's background job inherits that it is ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    before = files()
    command = [sys.executable, "-X", "importtime", "-m", "bagflow", "view", cohort, "--port", "0"]
    with (
        (cohort.parent / "imports.txt").open("w") as imports,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=imports, text=True, preexec_fn=heed_ctrl_c
        ) as process,
    ):
        try:
            url = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", url)
            assert b"evidence" in build_opener(ProxyHandler({})).open(url + "data/0/0/0.js").read()
        finally:
            process.send_signal(signal.SIGINT)
        rest = process.stdout.read()
    assert process.returncode == 0
    assert "ssh -L" in rest
    assert url.split("/")[3] not in rest
    assert not re.search(r"\| +torch$", (cohort.parent / "imports.txt").read_text(), re.MULTILINE)
    assert files() == before


def test_a_folder_keeps_its_port_and_an_idle_server_stops(cohort, server, monkeypatch, capsys):
    monkeypatch.setattr("bagflow.viewer.server.IDLE_SECONDS", 0)
    serve(Site(cohort))
    serve(Site(cohort))
    first, second = (line.split("/") for line in capsys.readouterr().out.split() if line.startswith("http"))
    assert first[2] == second[2]
    assert first[3] != second[3]
    with pytest.raises(InputError, match="cannot be used"):
        serve(Site(cohort), server.port)
