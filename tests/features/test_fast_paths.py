"""A fast path that raises or gives wrong values is left, the features are right, and the log says so."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from bagflow.features.encoders import fast_paths as paths_module
from bagflow.features.encoders import resnet
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.encoders.fast_paths import (
    PLAIN,
    CheckedNetwork,
    ComputePath,
    NotFiniteError,
    fast_paths,
)
from bagflow.features.settings import EncoderSettings
from bagflow.utils import devices
from tests.features.plain import PREPARE, cosines, network
from tests.features.test_encoders import PICTURES, TILES, shrunken

CPU, GPU = torch.device("cpu"), torch.device("cuda")
FLOAT16, BFLOAT16 = (ComputePath(dtype, False, 0.025) for dtype in (torch.float16, torch.bfloat16))
needs_onednn = pytest.mark.skipif(not devices.has_onednn(CPU), reason="this processor has no fused path")


@cache
@torch.inference_mode()
def resnet_features():
    return network()(torch.stack([*map(PREPARE, PICTURES)]))[0].mean((2, 3)).numpy()


def raising(operator, *arguments):
    raise RuntimeError("no such kernel")


def scaling(operator, *arguments):
    """Too large by a tenth, and in place, as some of the operators work."""
    return operator(*arguments).mul_(1.1)


def scaling_weights(operator, weight, *arguments):
    return operator(weight * 1.1, *arguments)


def break_operator(monkeypatch, name, fault):
    *parents, last = name.split(".")
    owner = getattr(torch.ops.mkldnn, parents[0]) if parents else torch.ops.mkldnn
    monkeypatch.setattr(owner, last, partial(fault, getattr(owner, last)))


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]


@needs_onednn
@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("_convolution_pointwise", raising, "no such kernel"),
        ("_convolution_pointwise", scaling, "differ"),
        ("_convolution_pointwise_.binary", raising, "no such kernel"),
        ("_convolution_pointwise_.binary", scaling, "differ"),
        ("_reorder_convolution_weight", raising, "no such kernel"),
        ("_reorder_convolution_weight", scaling_weights, "differ"),
    ],
)
def test_a_broken_convolution_is_left(resnet_weights, monkeypatch, caplog, name, fault, cause):
    break_operator(monkeypatch, name, fault)
    encoder = Encoder(EncoderSettings(), resnet_weights, CPU)
    features = encoder(torch.from_numpy(TILES))
    assert np.linalg.norm(features - resnet_features()) < 0.03 * np.linalg.norm(resnet_features())
    assert not encoder.network.path.fused
    assert "fused operators" in warnings(caplog)[0]
    assert cause in warnings(caplog)[0]


@pytest.mark.parametrize("fault", [None, raising, scaling])
@pytest.mark.parametrize("name", ["cudnn_convolution_relu", "cudnn_convolution_add_relu"])
def test_a_broken_cudnn_kernel_is_left(resnet_weights, monkeypatch, caplog, name, fault):
    """The kernels are stood in for on the processor, with the arguments in the order of their schemas."""
    conv2d = torch.nn.functional.conv2d
    kernels = {
        "cudnn_convolution_relu": lambda x, weight, bias, *rest: conv2d(x, weight, bias, *rest).relu(),
        "cudnn_convolution_add_relu": lambda x, weight, z, alpha, bias, *rest: (
            conv2d(x, weight, bias, *rest) + alpha * z
        ).relu(),
    }
    for kernel, function in kernels.items():
        monkeypatch.setattr(torch, kernel, partial(fault, function) if fault and kernel == name else function)
    monkeypatch.setattr(resnet, "OneDnnConvolution", resnet.CudnnConvolution)
    encoder = Encoder(EncoderSettings(), resnet_weights, CPU, [ComputePath(fused=True)])
    np.testing.assert_allclose(encoder(torch.from_numpy(TILES[:1])), resnet_features()[:1], atol=5e-3)
    assert (encoder.network.path.fused, len(warnings(caplog))) == (not fault, bool(fault))


@needs_onednn
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("_linear_pointwise", None),
        ("_linear_pointwise", raising),
        ("_linear_pointwise", scaling),
        ("_reorder_linear_weight", raising),
        ("_reorder_linear_weight", scaling_weights),
    ],
)
def test_a_broken_linear_layer_is_left(tmp_path, monkeypatch, caplog, name, fault):
    save_file((model := shrunken("uni", monkeypatch)).state_dict(), tmp_path / "model.safetensors")
    if fault:
        break_operator(monkeypatch, name, fault)
    encoder = Encoder(EncoderSettings(name="uni", precision="float32"), tmp_path, CPU)
    expected = model(torch.stack([*map(PREPARE, PICTURES)])).detach()
    np.testing.assert_allclose(encoder(torch.from_numpy(TILES)), expected, atol=5e-3)
    assert (encoder.network.path.fused, len(warnings(caplog))) == (not fault, bool(fault))


def test_a_missing_test_for_bfloat16_means_float32(monkeypatch, caplog):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    monkeypatch.setattr(devices, "_processor_has_bfloat16", devices._processor_has_bfloat16.__wrapped__)
    assert {path.dtype for path in fast_paths(EncoderSettings(), CPU)} <= {torch.float32}
    assert "float32 is used" in warnings(caplog)[0]


def test_weights_that_overflow_float16_step_up_to_bfloat16(tmp_path, monkeypatch, caplog):
    model = shrunken("uni", monkeypatch).requires_grad_(False)
    model.blocks[0].mlp.fc1.weight *= 1e7
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    encoder = Encoder(EncoderSettings(name="uni"), tmp_path, CPU, [FLOAT16, BFLOAT16])
    found = encoder.encode([torch.from_numpy(TILES)])
    assert cosines(found.features, model(torch.stack([*map(PREPARE, PICTURES)]))).min() > 0.999
    assert found.precisions == {"bfloat16"}
    assert "not finite" in warnings(caplog)[0]


class Cancelling:
    """Computes (x + 1) - x, which a short format loses for a large x, or overflows."""

    dtype = torch.float32

    def accelerate(self, dtype, fused):
        self.dtype = dtype

    def __call__(self, images):
        x = images.flatten(1).to(self.dtype)
        return ((x + 1) - x).float()


def filled(*values):
    return torch.tensor(values, dtype=torch.float32).view(-1, 1, 1, 1)


@pytest.mark.parametrize(("value", "path"), [(8, FLOAT16), (4096, PLAIN), (1e6, PLAIN)])
def test_a_precision_that_differs_is_not_used(value, path):
    features, used = CheckedNetwork(Cancelling, [FLOAT16, BFLOAT16])(filled(value), 2)
    assert (features.item(), used) == (1, path)


def test_an_overflow_in_mid_run_steps_up_once_for_all_threads(caplog):
    checked = CheckedNetwork(Cancelling, [FLOAT16, BFLOAT16])
    assert checked(filled(8), 8)[1] == FLOAT16
    # The next path is checked on the tile that overflowed, which is not among the batch's first.
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: checked(filled(*[8] * 6, 1e6), 8), range(8)))
    assert all(features.eq(1).all() and path == PLAIN for features, path in results)
    assert len(warnings(caplog)) == 2
    with pytest.raises(NotFiniteError):
        checked(filled(torch.inf), 8)


def test_running_out_of_memory_does_not_count_against_a_path():
    class Hungry(Cancelling):
        def __call__(self, images):
            if len(images) > 2:
                raise torch.OutOfMemoryError
            return super().__call__(images)

    checked = CheckedNetwork(Hungry, [FLOAT16])
    with pytest.raises(torch.OutOfMemoryError):
        checked(filled(8), 4)
    assert checked(filled(8), 2)[1] == FLOAT16


@pytest.mark.parametrize(
    ("name", "precision", "expected"),
    [
        ("virchow2", "auto", ["float16", "bfloat16"]),
        ("uni2@main", "auto", ["bfloat16"]),
        ("phikon", "auto", []),
        ("phikon", "half", ["float16", "bfloat16"]),
        ("virchow2", "float32", []),
    ],
)
def test_a_gpu_starts_at_the_presets_known_precision(monkeypatch, name, precision, expected):
    for test in ("has_float16", "has_bfloat16"):
        monkeypatch.setattr(paths_module, test, lambda _: True)
    paths = fast_paths(EncoderSettings(name=name, precision=precision), GPU)
    assert [path.precision for path in paths] == expected
