from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.pipeline import encode_scans
from bagflow.features.settings import EncoderSettings
from bagflow.readers.base import Block
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from bagflow.utils.devices import choose_device
from tests.features.plain import cosines, plain_features
from tests.slides.scenes import RGB_JPEG, YCBCR_JPEG, scene, write_svs

SLIDES = Slides(Tiling())


@pytest.fixture(scope="module")
def encoder(resnet_weights):
    return Encoder(EncoderSettings(), resnet_weights, choose_device())


def encode(path, encoder, threads=2):
    scan = ImageSource(path=path)
    tile_set = SLIDES.find_tiles(scan)
    for _, batches in encode_scans([partial(SLIDES.open, scan, tile_set)], encoder, threads):
        coords, features = map(np.concatenate, zip(*batches, strict=True))
    np.testing.assert_array_equal(coords, tile_set.coords)
    return tile_set, features


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_real_slide_agrees_with_a_plain_loop(data, resnet_weights, precision):
    path = data / "slides/cmu-1-small-region.svs"
    tile_set, ours = encode(
        path, Encoder(EncoderSettings(precision=precision), resnet_weights, choose_device())
    )
    agreement = cosines(ours, plain_features(path, tile_set.coords, int(tile_set.extent)))
    assert agreement.mean() >= 0.999
    assert agreement.min() >= 0.995


@pytest.mark.parametrize("coding", [RGB_JPEG, YCBCR_JPEG])
def test_one_scene_gives_near_equal_features_at_any_scale(tmp_path, encoder, coding):
    tile_set, expected = encode(write_svs(tmp_path / "20x.svs", scene()), encoder)
    for number, (mpp, steps) in enumerate([(0.25, (2, 4)), (0.25, (4, 16)), (0.2635, (4,)), (0.5, (4,))]):
        own, features = encode(
            write_svs(tmp_path / f"{number}.svs", scene(mpp), mpp, steps, coding=coding), encoder
        )
        np.testing.assert_allclose(own.coords * mpp, tile_set.coords * 0.5, atol=0.5)
        assert cosines(features, expected).min() > 0.98
        # Tiles of one tissue are all alike, so each must also be nearest to its own.
        gaps = np.linalg.norm(features[:, None].astype(float) - expected, axis=2)
        assert gaps.argmin(1).tolist() == list(range(len(expected)))


def test_features_do_not_depend_on_the_threads(tmp_path, encoder):
    path = write_svs(tmp_path / "a.svs", scene())
    np.testing.assert_array_equal(encode(path, encoder, 1)[1], encode(path, encoder, 3)[1])


class Summing:
    """Stands in for the network, so that each instance's feature can be worked out from its pixels."""

    device, cut = torch.device("cpu"), Encoder.cut

    def __init__(self, batch_size):
        self.batch_size = batch_size

    def __call__(self, squares):
        assert len(squares) <= self.batch_size
        return squares.sum((1, 2)).numpy()


@given(
    scans=st.lists(st.lists(st.integers(-1, 9), max_size=5) | st.none(), max_size=5),
    batch_size=st.integers(1, 12),
    threads=st.integers(1, 4),
)
def test_every_instance_keeps_its_place_and_a_failure_stays_with_its_scan(scans, batch_size, threads):
    """A scan is its blocks' sizes. None cannot be opened, and a block of -1 cannot be read."""
    rng, still_open = np.random.default_rng(0), set()

    def block(count):
        corners = rng.integers(0, 13, (max(count, 0), 2))
        return Block(
            rng.integers(0, 256, (16, 20, 3), np.uint8), corners, 4, rng.integers(0, 999, corners.shape)
        )

    blocks = [[block(count) for count in sizes or []] for sizes in scans]

    def read(number, index):
        assert number in still_open
        if scans[number][index] < 0:
            raise SampleError("unreadable")
        return blocks[number][index]

    @contextmanager
    def opened(number):
        if scans[number] is None:
            raise SampleError("cannot be opened")
        still_open.add(number)
        yield SimpleNamespace(
            decoder="", reads=lambda: (partial(read, number, i) for i in range(len(blocks[number])))
        )
        still_open.remove(number)

    passages = encode_scans([partial(opened, n) for n in range(len(scans))], Summing(batch_size), threads)
    for sizes, own, (_, batches) in zip(scans, blocks, passages, strict=True):
        if sizes is None or -1 in sizes:
            with pytest.raises(SampleError):
                list(batches)
            continue
        found = [[*place, *sums] for batch in batches for place, sums in zip(*batch, strict=True)]
        assert found == [
            [*place, *b.pixels[y : y + 4, x : x + 4].sum((0, 1))]
            for b in own
            for place, (x, y) in zip(b.coords, b.corners, strict=True)
        ]
    assert not still_open


def test_a_broken_machine_is_not_blamed_on_the_scan():
    def out_of_memory():
        raise MemoryError

    with pytest.raises(MemoryError):
        next(encode_scans([out_of_memory], Summing(2), 2))


def test_running_out_of_gpu_memory_lowers_the_batch(resnet_weights):
    encoder = Encoder(EncoderSettings(precision="float32"), resnet_weights, torch.device("cpu"))
    squares = torch.tensor(scene()[256:512, 256:1024].reshape(256, 3, 256, 3).swapaxes(0, 1))
    expected, network = encoder(squares), encoder.network

    def small_gpu(images):
        if len(images) > 1:
            raise torch.OutOfMemoryError
        return network(images)

    encoder.network, encoder.batch_size = small_gpu, 4
    np.testing.assert_allclose(encoder(squares), expected, atol=1e-3)
    assert encoder.batch_size == 1
