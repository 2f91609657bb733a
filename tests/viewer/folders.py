"""Result folders for the viewer, and a server of the test's own."""

import json
from contextlib import contextmanager
from http.client import HTTPConnection
from threading import Thread
from unittest.mock import patch

import numpy as np
import pandas as pd

from bagflow.cohort.sample import ImageSource
from bagflow.features.tile_sets import save_tile_set
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import write_csv
from bagflow.viewer.server import Server
from bagflow.viewer.site import Site
from tests.evaluation.predictors import TWO
from tests.render.studies import fabricate


def finished(folder, task=TWO, patients=4, **options):
    """Several slides a patient, errors, an exclusion and HTML in the ids, but no metrics or heatmaps."""
    with patch("tests.render.studies.evaluate"):
        fabricate(folder, task, patients, drawn=False, **options)
    paths = ResultPaths(folder)
    samples = pd.DataFrame(
        {"sample_id": list(Study.load(paths.study).entries), "features": "features/0.zarr"}
    )
    write_csv(samples, paths.table("samples"))
    return folder


def rescanned(folder, path, scores=None, **preprocessing):
    """Make every sample another scan, whose tiles score `scores(tile_set)`. Returns its tile set."""
    paths, scan = ResultPaths(folder), ImageSource(path=path)
    study = Study.load(paths.study)
    study = study.changed(preprocessing=study.preprocessing.model_copy(update=preprocessing))
    save_tile_set(tile_set := study.preprocessing.modality.find_tiles(scan), paths.work / "tiles.npz")
    entries = {name: entry.model_copy(update={"scan": scan}) for name, entry in study.entries.items()}
    study.changed(entries=entries).save(paths.study)
    if scores:
        rows = instance_rows(tile_set.coords, scores(tile_set))
        rows = pd.concat(rows.assign(sample_id=name) for name in entries)
        rows.to_parquet(paths.instances("dsmirl"), index=False)
    return tile_set


def instance_rows(coords, scores):
    scores = np.float32(scores)
    return pd.DataFrame(coords, columns=list("xyz")[: coords.shape[1]]).assign(
        repeat=0, cluster=0, representative=scores > 0.5, attention=scores, probability=scores
    )


@contextmanager
def served(folder, **options):
    with Server(Site(folder, **options)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def request(server, path, method="GET", **headers):
    connection = HTTPConnection(*server.server_address)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def data_of(script):
    return json.loads(script.partition(b" = ")[2].removesuffix(b";"))


def show(tab, url):
    tab.goto(url)
    settle(tab)


def settle(tab):
    """Wait until the case is open, the view is at rest, and its pictures are drawn."""
    tab.evaluate(
        """() => new Promise((done, fail) => {
            const started = Date.now();
            let calm = 0;
            (function look() {
                const viewer = document.body.dataset.shown && app.stage.viewer;
                const loading = viewer?.imageLoader?.jobsInProgress;
                calm = viewer && !loading && !viewer.isAnimating() ? calm + 1 : 0;
                if (Date.now() - started > 60000) fail(new Error("The page never came to rest."));
                else if (calm > 4) done();
                else requestAnimationFrame(look);
            })();
        })"""
    )
