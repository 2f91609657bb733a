"""How fast the viewer opens, serves and pans, and in how much memory.

    python -m benchmarks.viewer FOLDER [SLIDE]

The first run writes into FOLDER a study of 1,000 cases, which all show one slide of 100,000 px square. It
repeats JPEG tiles from the middle of SLIDE, or of drawn tissue. The first case has all of its 100,000 tiles
scored, and each other has 5,000. It needs Chromium and Playwright, and reads the server's use from /proc.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from time import perf_counter
from urllib.parse import urlsplit

import numpy as np
import openslide
import pyarrow as pa
import tifffile
from playwright.sync_api import sync_playwright

from bagflow.inference.prediction_rows import write_tables
from bagflow.study.paths import ResultPaths
from bagflow.viewer.pyramid import Pyramid
from bagflow.viewer.site import Site
from tests.browser import LAPTOP, QUIET
from tests.slides.scenes import scene, write_svs
from tests.viewer.folders import finished, instance_rows, rescanned, settle

SIDE_PX, STEPS, STORED_PX = 100_000, (4, 16, 64), 240
CASES, OTHERS_TILES = 1000, 5000
PAN = """async () => {
    const gaps = [], { stage } = app;
    for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < 120; frame++) {
        const step = stage.viewer.viewport.getBounds().width / 100;
        stage.viewer.viewport.panBy(new OpenSeadragon.Point(frame < 60 ? step : -step, 0), true);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""


def write_slide(path: Path, source: str | None) -> Path:
    """A disc of tissue on glass. Every level points into the same few stored tiles."""
    pixels = scene(size_um=(1248, 1248))[256:2176, 256:2176]
    if source:
        with openslide.OpenSlide(source) as slide:
            corner = [max(side // 2 - 960, 0) for side in slide.dimensions]
            pixels = np.array(slide.read_region(corner, 0, (1920, 1920)).convert("RGB"))
    pixels[:STORED_PX, :STORED_PX] = 243
    with tifffile.TiffFile(write_svs(path, pixels, steps=STEPS, tile=STORED_PX), mode="r+") as tiff:
        offsets, counts = tiff.pages.first.dataoffsets, tiff.pages.first.databytecounts
        for page, step in zip([page for page in tiff.pages if page.is_tiled], (1, *STEPS), strict=True):
            side = -(-SIDE_PX // step // STORED_PX)
            tissue = np.random.default_rng(0).choice(np.argsort(counts)[-16:], (side, side))
            across = (np.indices((side, side)) + 0.5) * STORED_PX * step / SIDE_PX - 0.5
            chosen = np.where(np.hypot(*across) < 0.47, tissue, 0).ravel()
            page.tags["TileOffsets"].overwrite(np.take(offsets, chosen).tolist(), dtype="I")
            page.tags["TileByteCounts"].overwrite(np.take(counts, chosen).tolist(), dtype="I")
            for name in ("ImageWidth", "ImageLength"):
                page.tags[name].overwrite(SIDE_PX // step, dtype="I")
    return path


def write_study(folder: Path, source: str | None) -> None:
    finished(folder, patients=CASES)
    coords = rescanned(folder, write_slide(folder / "large.svs", source)).coords
    waves = np.sin(coords[:, 0] / 5000) * np.cos(coords[:, 1] / 7000)
    rows = instance_rows(coords, (waves + np.random.default_rng(0).normal(0, 0.1, len(coords))).clip(0, 1))
    names = list(Site(folder).case_list(0, 0).scans)
    tables = (
        pa.Table.from_pandas(
            (rows if name == names[0] else rows[:OTHERS_TILES]).assign(sample_id=name, fold=0)
        )
        for name in sorted(names)
    )
    write_tables(tables, ResultPaths(folder).instances("dsmirl"))
    print(f"{len(names):,} cases, of which the first has {len(coords):,} tiles")


def cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def tile_times(url: str, scan: int) -> list[float]:
    """Ask for six neighbouring tiles at once, as a browser does, at random places of the finer levels."""
    parts, pyramid, rng = urlsplit(url), Pyramid(SIDE_PX, SIDE_PX), np.random.default_rng(scan)

    def fetch(address: tuple[int, int, int]) -> float:
        start, connection = perf_counter(), HTTPConnection(parts.netloc)
        connection.request("GET", "{}scans/{}/images/{}_{}_{}.jpg".format(parts.path, scan, *address))
        assert connection.getresponse().read()
        connection.close()
        return 1000 * (perf_counter() - start)

    times = []
    with ThreadPoolExecutor(6) as pool:
        for level in rng.integers(pyramid.top - 6, pyramid.top + 1, 25).tolist():
            column, row = (rng.uniform(0.2, 0.6, 2) * SIDE_PX / 512 / pyramid.downsample(level)).astype(int)
            times += pool.map(fetch, [(level, column + n % 3, row + n // 3) for n in range(6)])
    return times


def spread(times: list[float]) -> str:
    return "median {:.0f} ms, 95% within {:.0f} ms".format(*np.percentile(times, [50, 95]))


def measure(folder: Path, tab) -> None:
    def page_cpu_seconds() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable")
    start, command = perf_counter(), [sys.executable, "-m", "bagflow", "view", folder, "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        url, printed = server.stdout.readline().strip(), perf_counter() - start
        tab.goto(url)
        tab.wait_for_selector("body[data-shown]")
        seconds, used = perf_counter() - start, cpu_seconds(server.pid)
        print(f"address after {printed:.2f} s, first view after {seconds:.2f} s ({used:.2f} s of server CPU)")
        print(f"the page took {page_cpu_seconds():.2f} s of CPU until then")
        for name, zoom in (("whole slide", 1), ("8 times closer", 8), ("cells", 16)):
            tab.evaluate("(factor) => app.stage.zoom(factor)", zoom)
            settle(tab)
            before, gaps = page_cpu_seconds(), tab.evaluate(PAN)
            each = 1000 * (page_cpu_seconds() - before) / len(gaps)
            print(f"panning, {name}: frames {spread(gaps)} ({each:.0f} ms of the page's CPU each)")
        before = cpu_seconds(server.pid)
        times = [time for scan in range(6) for time in tile_times(url, scan)]
        each = 1000 * (cpu_seconds(server.pid) - before) / len(times)
        print(f"{len(times)} tiles of 6 cases: {spread(times)} ({each:.0f} ms of CPU each)")
        start, before = perf_counter(), cpu_seconds(server.pid)
        tab.click("#show-gallery")
        tab.wait_for_selector("#gallery img")
        tab.evaluate("Promise.all([...document.querySelectorAll('#gallery img')].map((i) => i.decode()))")
        print(f"gallery: {perf_counter() - start:.1f} s ({cpu_seconds(server.pid) - before:.1f} s of CPU)")
        peak_kib = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
        print(f"the server's peak memory: {peak_kib * 1024 / 1e6:.0f} MB")
    finally:
        server.terminate()


if __name__ == "__main__":
    if not (study := Path(sys.argv[1]).absolute()).exists():
        write_study(study, sys.argv[2] if sys.argv[2:] else None)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        measure(study, browser.new_page(viewport=LAPTOP))
