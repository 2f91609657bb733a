"""The peak memory of loading a large encoder and encoding its first tiles, beyond that of the imports.

    python -m benchmarks.loading [--encoder h-optimus-0] [--file pytorch_model.bin] [--folder DIR]

The weights are random. They are written to a temporary folder inside DIR, and deleted afterwards.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import typer


def write_weights(name: str, file: Path) -> None:
    import torch
    from safetensors.torch import save_file

    from bagflow.features.encoders.presets import PRESETS
    from bagflow.features.encoders.timm_models import build

    with torch.device("meta"):
        if name == "midnight":  # the one large preset that transformers builds
            from transformers import Dinov2Config, Dinov2Model

            sizes = {"hidden_size": 1536, "num_hidden_layers": 40, "num_attention_heads": 24}
            model = Dinov2Model(Dinov2Config(**sizes, use_swiglu_ffn=True, image_size=518, patch_size=14))
            model.config.save_pretrained(file.parent)
        else:
            model = build(PRESETS[name])
    values = (torch.rand(2**25) - 0.5) / 50  # drawing a billion numbers would take longer than the test
    state = {key: values[: t.numel()].view(t.shape).clone() for key, t in model.state_dict().items()}
    (save_file if file.suffix == ".safetensors" else torch.save)(state, file)


def peaks(name: str, folder: Path) -> tuple[int, int, int, str]:
    """Return the peak bytes after the imports, after loading and after encoding, and the path used."""
    import torch

    from bagflow.features.encoders import timm_models, transformers_models  # noqa: F401
    from bagflow.features.encoders.encoder import Encoder
    from bagflow.features.settings import EncoderSettings
    from bagflow.utils.devices import choose_device

    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # KiB on Linux

    imported = peak()
    encoder = Encoder(EncoderSettings(name=name), folder, choose_device())
    loaded = peak()
    encoder(torch.randint(256, (1, 256, 256, 3), dtype=torch.uint8))
    return imported, loaded, peak(), str(encoder.network.path)


def main(encoder: str = "h-optimus-0", file: str = "pytorch_model.bin", folder: Path | None = None) -> None:
    fresh_processes = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory(dir=folder) as made, fresh_processes as pool:
        pool.submit(write_weights, encoder, Path(made, file)).result()
        size = Path(made, file).stat().st_size
        imported, loaded, encoded, path = pool.submit(peaks, encoder, Path(made)).result()
    print(f"{encoder}: {size / 1e9:.2f} GB of weights, {imported / 1e9:.2f} GB of imports")
    print(
        f"loaded: {(loaded - imported) / size:.2f}x; encoding in {path}: {(encoded - imported) / size:.2f}x"
    )
    sys.exit(encoded - imported > 1.3 * size)


if __name__ == "__main__":
    typer.run(main)
