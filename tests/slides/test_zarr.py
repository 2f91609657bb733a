"""OME-Zarr and plain Zarr folders."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import zarr

from bagflow.cohort.formats import is_slide_folder
from bagflow.errors import SampleError
from bagflow.readers.slides.members import slide_files
from tests.slides.containers import write_ome_zarr, write_zarr_series
from tests.slides.expected import PIXELS, assert_scene
from tests.slides.scenes import read_bag


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (PIXELS, {}),
        (PIXELS, {"axes": "yxc", "chunk": 200}),
        (PIXELS, {"version": 3, "axes": "cyx", "chunk": 256, "shards": (3, 1024, 1024)}),
        (PIXELS.astype("u2") << 4, {"version": 3, "steps": (1,)}),
    ],
    ids=["0.4", "interleaved", "0.5-sharded", "12-bit"],
)
def test_ome_zarr(tmp_path, pixels, options):
    path = write_ome_zarr(tmp_path / "a.ome.zarr", pixels, **options)
    assert is_slide_folder(path)
    assert assert_scene(path, "zarr", 0).concerns == ()


@pytest.mark.parametrize("pixels", [PIXELS, np.moveaxis(PIXELS, 2, 0)], ids=["yxc", "cyx"])
def test_plain_array_needs_its_pixel_size(tmp_path, pixels):
    zarr.create_array(tmp_path / "a", data=pixels)
    with pytest.raises(SampleError, match="no pixel size"):
        read_bag(tmp_path / "a")
    assert_scene(tmp_path / "a", "zarr", 0, mpp=0.5)


def test_two_scans_need_a_choice(tmp_path):
    path = write_zarr_series(tmp_path / "a.zarr", ("left", 255 - PIXELS), ("right", PIXELS))
    with pytest.raises(SampleError, match=r"0 \(1,536 × 1,280 px\), 1 .*`series`"):
        read_bag(path)
    assert_scene(path, "zarr", 0, series="1")


def test_absent_chunks_are_glass_and_are_flagged(tmp_path):
    path = write_ome_zarr(tmp_path / "a.zarr", PIXELS, axes="yxc", steps=(1,), chunk=256)
    before = slide_files(path)
    for chunk in path.glob("0/[34].*"):
        chunk.unlink()
    tile_set, tiles, _ = read_bag(path)
    assert len(tiles) == 8
    assert (tile_set.overview[768 // int(tile_set.downsample) :] == 255).all()
    assert "40% of its chunks are absent" in tile_set.concerns[0]
    assert set(slide_files(path)) < set(before)


def test_corrupt_chunk_drops_the_tiles_on_it(tmp_path):
    path = write_ome_zarr(tmp_path / "a.zarr", PIXELS)
    (path / "0/0.1.0.0.0").write_bytes(b"rubbish")
    tile_set, tiles, _ = read_bag(path)
    assert set(map(tuple, tile_set.coords.tolist())) - set(tiles) == {(256, 256)}


def test_many_chunks_are_sampled_for_the_fingerprint(tmp_path):
    (tmp_path / ".zarray").touch()
    for number in range(1000):
        (tmp_path / f"{number}.0").touch()
    assert len(slide_files(tmp_path)) == 1 + 250


@pytest.mark.parametrize("where", ["compressor", "filters"])
def test_pickled_chunks_are_never_loaded(tmp_path, where):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path = write_ome_zarr(tmp_path / "a.zarr", PIXELS, steps=(1,), compressors=None)
    edit(path / "0/.zarray", **{where: {"id": "pickle"} if where == "compressor" else [{"id": "pickle"}]})
    (path / "0/0.0.0.0.0").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(SampleError, match="codec `pickle`"):
        read_bag(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"shape": [1, 3, 7, 1280, 1536]}, "7 focal planes"),
        ({"shape": [1, 5, 1, 1280, 1536]}, "Grey and fluorescence"),
        ({"chunks": [1, 1, 1, 90_000, 90_000]}, "too large to read"),
        ({"shape": [1, 3, 1, 10**9, 10**9]}, "past the limit"),
    ],
)
def test_other_kinds_are_named(tmp_path, changes, words):
    path = write_ome_zarr(tmp_path / "a.zarr", PIXELS[:64, :64], steps=(1,))
    edit(path / "0/.zarray", **changes)
    with pytest.raises(SampleError, match=words):
        read_bag(path)
