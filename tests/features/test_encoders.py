"""Other encoders, against their own libraries' preprocessing and networks in float32."""

import json
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from timm.layers import SwiGLUPacked
from torchvision import transforms

from bagflow.errors import InputError
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.encoders.presets import PRESETS
from bagflow.features.encoders.timm_models import build
from bagflow.features.encoders.weights import download, fetch
from bagflow.features.settings import EncoderSettings
from tests.features.plain import PREPARE, cosines, reference
from tests.slides.scenes import scene

TILES = np.stack([scene()[256:512, x : x + 256] for x in (256, 128)])
PICTURES = [Image.fromarray(tile) for tile in TILES]


def encoded(name, weights=None, precision="auto"):
    settings = EncoderSettings(name=name, precision=precision)
    return Encoder(settings, weights or fetch(settings.name), torch.device("cpu"))(torch.from_numpy(TILES))


@torch.inference_mode()
def through(model, transform):
    return model.eval()(torch.stack([transform(picture) for picture in PICTURES]))


def test_a_transformers_vit():
    name = "facebook/dinov2-small"
    with torch.inference_mode():
        expected = reference(name, "cpu")(PICTURES)
    assert cosines(encoded(name, precision="float32"), expected).min() > 0.99999
    assert cosines(encoded(name), expected).min() > 0.999


def test_a_timm_cnn_by_name_from_a_folder_and_from_a_file(tmp_path):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
    expected = through(model, timm.data.create_transform(**timm.data.resolve_model_data_config(model)))
    assert cosines(encoded("hf-hub:timm/resnet18.a1_in1k"), expected).min() > 0.999
    download(folder := tmp_path / "copy", "resnet18")
    torch.save(model.state_dict(), tmp_path / "headless.pth")
    for weights in (folder, folder / "model.safetensors", tmp_path / "headless.pth"):
        np.testing.assert_allclose(encoded("resnet18.a1_in1k", weights, "float32"), expected, atol=5e-3)

    with pytest.raises(InputError, match="does not fit `resnet34`"):
        encoded("resnet34", tmp_path / "headless.pth")
    state = load_file(folder / "model.safetensors")
    save_file(state | {"bn1.weight": state["bn1.weight"] * 1e7}, tmp_path / "loud.safetensors")
    with pytest.raises(InputError, match="not finite"):
        encoded("resnet18", tmp_path / "loud.safetensors")
    del state["layer1.0.conv1.weight"]
    save_file(state, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"layer1\.0\.conv1"):
        encoded("resnet18", folder)


def test_the_whole_resnet50():
    expected = through(timm.create_model("resnet50.tv_in1k", pretrained=True, num_classes=0), PREPARE)
    assert cosines(encoded("resnet50_full"), expected).min() > 0.999


@pytest.mark.parametrize(
    ("name", "millions", "width"),
    [
        ("uni", 303, 1024),
        ("uni2", 681, 1536),
        ("virchow", 631, 1280),
        ("virchow2", 631, 1280),
        ("h-optimus-0", 1135, 1536),
        ("prov-gigapath", 1135, 1536),
    ],
)
def test_presets_have_the_published_sizes(name, millions, width):
    with torch.device("meta"):
        model = build(PRESETS[name])
    assert (round(sum(p.numel() for p in model.parameters()) / 1e6), model.num_features) == (millions, width)
    assert PRESETS[name].million_weights == millions


def _virchow2(model):
    tokens = through(model, transforms.Compose([transforms.Resize(224, 3), *PREPARE.transforms[1:]]))
    return torch.cat([tokens[:, 0], tokens[:, 5:].mean(1)], dim=-1)


def _gigapath(model):
    steps = [transforms.Resize(256, 3), transforms.CenterCrop(224), *PREPARE.transforms[1:]]
    return through(model, transforms.Compose(steps))


def shrunken(name, monkeypatch):
    """Make a preset tiny, and return its network with random weights."""
    small = {"depth": 2, "embed_dim": 96, "num_heads": 2, "mlp_ratio": 2, "init_values": 1}
    monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], arguments=PRESETS[name].arguments | small))
    torch.manual_seed(0)
    return build(PRESETS[name]).eval()


@pytest.mark.parametrize(
    ("name", "spelling", "published"),
    [("virchow2", "paige-ai/Virchow2@main", _virchow2), ("prov-gigapath", "prov-gigapath", _gigapath)],
)
def test_shrunken_presets_follow_their_publishers_recipe(name, spelling, published, tmp_path, monkeypatch):
    torch.save((model := shrunken(name, monkeypatch)).state_dict(), tmp_path / "pytorch_model.bin")
    np.testing.assert_allclose(encoded(spelling, tmp_path, "float32"), published(model), atol=5e-3)


def test_a_shrunken_h0_mini_follows_its_model_card(tmp_path):
    architecture, layers = (
        "vit_base_patch14_reg4_dinov2",
        {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU},
    )
    arguments = {"depth": 1, "embed_dim": 96, "img_size": 224, "init_values": 1, "global_pool": ""}
    data = {"input_size": [3, 224, 224], "crop_pct": 1.0, "mean": [0.7, 0.6, 0.7], "std": [0.2, 0.2, 0.2]}
    config = {"architecture": architecture, "num_classes": 0, "model_args": arguments}
    (tmp_path / "config.json").write_text(json.dumps(config | {"pretrained_cfg": data}))
    save_file(
        timm.create_model(architecture, **arguments, **layers).state_dict(), tmp_path / "model.safetensors"
    )
    model = timm.create_model(f"local-dir:{tmp_path}", pretrained=True, **layers)
    tokens = through(model, timm.data.create_transform(**timm.data.resolve_model_data_config(model)))
    np.testing.assert_allclose(encoded("H0-mini", tmp_path, "float32"), tokens[:, 0], atol=5e-3)


def test_a_shrunken_midnight_follows_its_model_card_from_shards(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    small = {"hidden_size": 96, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = Dinov2Model(Dinov2Config(**small, use_swiglu_ffn=True, image_size=518, patch_size=14))
    model.save_pretrained(tmp_path, max_shard_size="600kB")
    steps = [*PREPARE.transforms[:2], transforms.Normalize([0.5] * 3, [0.5] * 3)]
    tokens = through(model, transforms.Compose(steps)).last_hidden_state
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=-1)
    np.testing.assert_allclose(encoded("kaiko-ai/midnight", tmp_path, "float32"), expected, atol=5e-3)


def test_a_network_with_buffers_outside_its_file_loads_from_half_precision(tmp_path):
    model = timm.create_model(name := "swin_tiny_patch4_window7_224", depths=(1, 1), num_heads=(3, 6))
    config = {"architecture": name, "model_args": {"depths": [1, 1], "num_heads": [3, 6]}}
    (tmp_path / "config.json").write_text(json.dumps(config | {"pretrained_cfg": model.pretrained_cfg}))
    save_file(model.half().state_dict(), tmp_path / "model.safetensors")
    model.float().reset_classifier(0)
    expected = through(model, timm.data.create_transform(**timm.data.resolve_model_data_config(model)))
    np.testing.assert_allclose(encoded("lab/swin", tmp_path, "float32"), expected, atol=5e-3)


def test_a_damaged_description_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"architecture": "resnet18", "model_args": {"wings": 2}}')
    save_file({}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="`lab/own` cannot be loaded"):
        encoded("lab/own", tmp_path)


def test_a_models_own_code_is_never_run(tmp_path):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    save_file({}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="never runs"):
        encoded("lab/own", tmp_path)
    assert not (tmp_path / "ran").exists()
