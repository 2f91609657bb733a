"""The keys and values are those that QuPathTypeAdapters in QuPath's source reads."""

import json

import numpy as np
import pandas as pd
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bagflow.cohort.sample import ImageSource
from bagflow.readers.annotations.read import read_region
from bagflow.readers.annotations.shapes import Canvas
from bagflow.readers.base import PIXELS
from bagflow.readers.feature_files.modality import bare_tile_set
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from bagflow.render.qupath import write_qupath
from tests.slides.scenes import scene
from tests.slides.vendors import write_mrxs


def written(tile_set, chosen, path):
    """The instances, and the file's detections and annotations."""
    values = np.random.default_rng(0).random((2, len(chosen)))
    instances = pd.DataFrame(tile_set.coords, columns=["x", "y"]).assign(
        probability=values[0], attention=values[1] / 1e5, cluster=np.int16(chosen), representative=chosen
    )
    write_qupath(tile_set, instances, "probability", path)
    collection = json.loads(path.read_text())
    assert collection["type"] == "FeatureCollection"
    kinds = ("detection", "annotation")
    return instances, *(
        [f for f in collection["features"] if f["properties"]["objectType"] == k] for k in kinds
    )


@given(
    st.dictionaries(st.tuples(st.integers(0, 9), st.integers(0, 9)), st.booleans(), min_size=1, max_size=70),
    st.sampled_from([128, 256]),
)
def test_detections_are_the_tiles_and_annotations_the_representatives(tmp_path_factory, tiles, stride):
    origin, chosen = (10_000, 20_000), np.array(list(tiles.values()))
    corners = np.array(list(tiles)) * stride
    tile_set = bare_tile_set(corners + origin, 256, PIXELS, 0.5, {"bounds": origin})
    instances, detections, annotations = written(tile_set, chosen, tmp_path_factory.mktemp("q") / "a.geojson")

    boxes = shapely.box(*corners.T, *(corners + 256).T)
    assert shapely.equals([shapely.geometry.shape(d["geometry"]) for d in detections], boxes).all()
    measured = pd.DataFrame(detection["properties"]["measurements"] for detection in detections)
    np.testing.assert_allclose(measured, instances[measured.columns].astype(float), rtol=1e-5)
    assert {"probability", "attention", "cluster"} <= set(measured)

    areas = [shapely.geometry.shape(annotation["geometry"]) for annotation in annotations]
    assert len(areas) <= 5
    assert all(area.is_valid for area in areas)
    selected = boxes[chosen & ~chosen.all()]  # a model that uses every tile has selected nothing
    assert (shapely.union_all(areas) ^ shapely.union_all(selected)).is_empty
    if areas:
        assert areas[0].contains(boxes[instances["probability"][chosen].idxmax()])


def test_mrxs_is_counted_from_its_scanned_area_and_reads_back_onto_the_same_tiles(tmp_path):
    write_mrxs(slide := tmp_path / "a.mrxs", scene())
    tile_set = Slides(Tiling()).find_tiles(ImageSource(path=slide))
    _, detections, _ = written(tile_set, np.arange(len(tile_set.coords)) < 2, path := tmp_path / "a.geojson")
    assert min(tile_set.facts["bounds"]) > 0
    assert detections[0]["geometry"]["coordinates"][0][0] == [256, 256]  # where the scene's tissue starts
    corners = np.array([detection["geometry"]["coordinates"][0][0] for detection in detections])
    np.testing.assert_array_equal(corners + tile_set.facts["bounds"], tile_set.coords)
    tiles = shapely.box(*tile_set.coords.T, *(tile_set.coords + tile_set.extent).T)
    assert read_region(path, Canvas(tile_set.facts["bounds"])).equals(shapely.union_all(tiles[:2]))
