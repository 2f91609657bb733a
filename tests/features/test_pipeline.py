import errno
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain, repeat
from types import SimpleNamespace
from unittest.mock import DEFAULT, Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bagflow.cohort.sample import ImageSource
from bagflow.errors import InputError, SampleError
from bagflow.features.encoders.encoder import Encoder, Encodings, cut_tiles
from bagflow.features.encoders.resnet import ResNet50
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

    device = torch.device("cpu")
    cut, check = staticmethod(partial(cut_tiles, device=device)), Mock()

    def __init__(self, batch_size):
        self.batch_size = batch_size

    def encode(self, parts, stain):
        tiles = torch.cat(parts)
        assert len(tiles) <= self.batch_size
        return Encodings(tiles.sum((1, 2)).numpy(), np.zeros(len(tiles)), set())


@given(
    scans=st.lists(st.lists(st.integers(-1, 9), max_size=5) | st.none(), max_size=5),
    batch_size=st.integers(1, 12),
    threads=st.integers(1, 4),
    error=st.sampled_from([SampleError, ZeroDivisionError]),
)
def test_every_instance_keeps_its_place_and_a_failure_stays_with_its_scan(scans, batch_size, threads, error):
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
            raise error("unreadable")
        return blocks[number][index]

    @contextmanager
    def opened(number):
        if scans[number] is None:
            raise error("cannot be opened")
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


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError(errno.EIO, "Input/output error"), InputError("a wrong setting")]
)
def test_a_broken_machine_is_not_blamed_on_the_scan(error):
    with pytest.raises(type(error)):
        next(encode_scans([Mock(side_effect=error)], Summing(2), 2))


def one_block(corners=((0, 0), (4, 0), (8, 0)), dtype=np.uint8):
    block = Block(np.ones((4, 12, 3), dtype), np.array(corners), 4, np.array(corners))
    return nullcontext(SimpleNamespace(decoder="", reads=lambda: [lambda: block]))


def test_a_failure_of_the_device_is_not_blamed_on_the_scan():
    encoder = Summing(2)
    encoder.encode = Mock(side_effect=RuntimeError("CUDA error: unspecified launch failure"))
    with pytest.raises(RuntimeError, match="CUDA"):
        [list(batches) for _, batches in encode_scans([one_block], encoder, 2)]


@contextmanager
def failing_to_close():
    with one_block() as reader:
        yield reader
    raise KeyError("handle")


@pytest.mark.parametrize(
    "opener", [failing_to_close, partial(one_block, [(9, 0)]), partial(one_block, dtype=np.uint16)]
)
def test_a_readers_slip_stays_with_its_scan(opener):
    scans = encode_scans([opener, one_block], Summing(2), 2)
    with pytest.raises(SampleError, match="unforeseen"):
        list(next(scans)[1])
    assert np.concatenate([features for _, features in next(scans)[1]]).tolist() == [[16] * 3] * 3


def test_running_out_of_gpu_memory_lowers_the_batch(resnet_weights, monkeypatch):
    encoder = Encoder(EncoderSettings(), resnet_weights, torch.device("cpu"))
    tiles = torch.tensor(scene()[256:512, 256:1024].reshape(256, 3, 256, 3).swapaxes(0, 1))
    expected, run = encoder(tiles), ResNet50.__call__

    def small_gpu(network, images):
        if len(images) > 1:
            raise torch.OutOfMemoryError
        return run(network, images)

    monkeypatch.setattr(ResNet50, "__call__", small_gpu)
    encoder.batch_size = 4
    assert cosines(encoder.encode(tiles.split(2)).features, expected).min() > 0.9999
    assert encoder.batch_size == 1


def test_running_out_of_gpu_memory_while_cutting_lowers_the_batch(tmp_path, encoder, monkeypatch):
    path = write_svs(tmp_path / "a.svs", scene())
    expected = encode(path, encoder)[1]
    cut = Mock(wraps=cut_tiles, side_effect=chain([torch.OutOfMemoryError], repeat(DEFAULT)))
    monkeypatch.setattr("bagflow.features.encoders.encoder.cut_tiles", cut)
    monkeypatch.setattr(encoder, "batch_size", 4)
    np.testing.assert_allclose(cosines(encode(path, encoder)[1], expected), 1, atol=1e-4)
    assert encoder.batch_size == 2
