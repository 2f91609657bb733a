import pytest
import torch
from safetensors.torch import load_file, save_file

from bagflow.errors import InputError
from bagflow.features.encoders.resnet import ResNet50
from bagflow.utils.devices import has_onednn
from tests.features.plain import network

CPU = torch.device("cpu")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize("fused", [False, DEVICE != CPU or has_onednn(CPU)])
@torch.inference_mode()
def test_folded_network_equals_timm(resnet_weights, fused):
    images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    ours = ResNet50(resnet_weights, DEVICE)
    ours.accelerate(torch.float32, fused)
    found = ours(images.to(DEVICE, memory_format=torch.channels_last)).cpu()
    tolerance = 1e-4 if DEVICE == CPU else 2e-2  # cuDNN convolves float32 in TF32
    torch.testing.assert_close(found, network()(images)[0].mean((2, 3)), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda state: state.pop("layer2.1.bn2.running_var"), "lacks"),
        (lambda state: state.update({"layer3.6.conv1.weight": torch.zeros(1)}), "also holds"),
    ],
)
def test_another_networks_weights_are_refused(resnet_weights, tmp_path, change, cause):
    state = load_file(resnet_weights)
    change(state)
    save_file(state, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=cause):
        ResNet50(tmp_path / "other.safetensors", CPU)


def test_loading_weights_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"conv1.weight": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(InputError):
        ResNet50(tmp_path / "trap.pth", CPU)
    assert not (tmp_path / "ran").exists()
