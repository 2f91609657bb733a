from itertools import pairwise

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from zarr.codecs import Crc32cCodec

from bagflow.errors import InputError
from bagflow.features import store as module
from bagflow.features.store import DamagedStoreError, Store, StoredBags, is_intact, seal, write_arrays


def write(path, sizes, dropped=0):
    rng = np.random.default_rng(sum(sizes))
    coords, features = rng.integers(0, 10**6, (sum(sizes), 2)), rng.normal(size=(sum(sizes), 5)).astype("f2")
    batches = [(coords[a:b], features[a:b]) for a, b in pairwise(np.cumsum([0, *sizes]))]
    assert write_arrays(path, batches, len(coords) + dropped, 5) == len(coords)
    seal(path, {"extent": 256})
    return coords, features


@pytest.fixture(autouse=True, scope="module")
def _small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "CHUNK_ROWS", 8)
        yield


@given(sizes=st.lists(st.integers(1, 20), min_size=1, max_size=5), dropped=st.integers(0, 10))
def test_plain_zarr_reads_what_was_streamed(tmp_path_factory, sizes, dropped):
    path = tmp_path_factory.mktemp("store") / "a.zarr"
    coords, features = write(path, sizes, dropped)
    group = zarr.open_group(path, mode="r")
    np.testing.assert_array_equal(group["features"][:], features, strict=True)
    np.testing.assert_array_equal(group["coords"][:], coords, strict=True)
    np.testing.assert_array_equal(Store(path).features(), features)
    assert dict(group.attrs) == {"extent": 256, "format_version": 1}


@given(rows=st.integers(1, 30), part=st.slices(30).filter(lambda part: (part.step or 1) > 0))
def test_any_rows_of_what_zarr_wrote_are_read(tmp_path_factory, rows, part):
    path = tmp_path_factory.mktemp("store") / "a.zarr"
    group = zarr.create_group(path, attributes={"format_version": 1})
    features, coords = (
        np.random.default_rng(rows).normal(size=(rows, 5)).astype("f2"),
        np.ones((rows, 3), "i8"),
    )
    layout = {"compressors": Crc32cCodec(), "chunk_key_encoding": {"name": "default", "separator": "."}}
    group.create_array("features", data=features, chunks=(7, 5), fill_value=np.nan, **layout)
    group.create_array("coords", data=coords, chunks=coords.shape, **layout)
    np.testing.assert_array_equal(Store(path).features(part), features[part], strict=True)
    np.testing.assert_array_equal(Store(path).coords(), coords, strict=True)


def test_a_store_that_another_program_compressed_is_not_misread(tmp_path):
    _, features = write(tmp_path / "a.zarr", [3])
    zarr.create_array(tmp_path / "a.zarr/features", data=features, overwrite=True)
    with pytest.raises(DamagedStoreError, match="not laid out"):
        Store(tmp_path / "a.zarr")


@pytest.mark.parametrize("file", ["features/c.1.0", "coords/c.0.0", "features/zarr.json", "zarr.json"])
@pytest.mark.parametrize("damage", ["deleted", "altered", "cut", "emptied"])
def test_damage_is_an_error_and_never_zeros(tmp_path, file, damage):
    write(tmp_path / "a.zarr", [20])
    assert is_intact(tmp_path / "a.zarr")
    target = tmp_path / "a.zarr" / file
    content = target.read_bytes()
    target.unlink()
    if damage != "deleted":
        target.write_bytes({"altered": b"\1" + content[1:], "cut": content[:-9], "emptied": b""}[damage])

    def read():
        store = Store(tmp_path / "a.zarr")
        return store.features(), store.coords()

    with pytest.raises(DamagedStoreError):
        read()
    assert not is_intact(tmp_path / "a.zarr")


def test_a_newer_format_is_refused_by_name(tmp_path):
    write(tmp_path / "a.zarr", [3])
    zarr.open_group(tmp_path / "a.zarr", mode="r+").attrs["format_version"] = 2
    with pytest.raises(InputError, match="newer bagflow"):
        Store(tmp_path / "a.zarr")


def test_a_bag_is_its_stores_in_order(tmp_path):
    (_, first), (_, second) = write(tmp_path / "a.zarr", [3]), write(tmp_path / "b.zarr", [2])
    a, b = Store(tmp_path / "a.zarr"), Store(tmp_path / "b.zarr")
    bags = StoredBags([[a], [b, a]])
    np.testing.assert_array_equal(bags[1], np.r_[second, first])
