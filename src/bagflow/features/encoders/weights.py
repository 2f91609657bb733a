"""Fetching an encoder's published weights, once, on a machine that has a network."""

import shutil
from pathlib import Path

from bagflow.errors import InputError
from bagflow.features.encoders.presets import PRESETS, RESNETS, preset_of
from bagflow.utils.files import atomic_write, digest, file_sha256, safe_name

REPOSITORY, FILE = "timm/resnet50.tv_in1k", "model.safetensors"
SHA256 = "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888"
CONFIG, INDEX = "config.json", f"{FILE}.index.json"
DESCRIPTIONS = (CONFIG, "preprocessor_config.json")
TENSORS = (FILE, "model-*-of-*.safetensors", "pytorch_model.bin")
"""In order of preference."""


def download_name(name: str) -> str:
    """Return the name of an encoder's download in the store: a file for ResNet50, else a folder."""
    return "resnet50.safetensors" if name in RESNETS else safe_name(name)


def model_files(weights: Path) -> list[Path]:
    """List the files that make up a model, the tensors first. `weights` is one file or a folder."""
    if weights.is_file():
        return [weights]
    if not weights.is_dir():
        raise InputError(f"Config, `encoder.weights`: there is no file {weights}.")
    if not (names := _model_file_names([path.name for path in weights.iterdir()])):
        raise InputError(f"{weights} holds neither {FILE} nor {TENSORS[-1]}. Name the weights' own file.")
    return [weights / name for name in names]


def tensor_files(weights: Path) -> list[Path]:
    return [path for path in model_files(weights) if path == weights or path.suffix != ".json"]


def sha256(weights: Path) -> str:
    """Return the checksum of the tensors. How a folder's other files shape the input is recorded apart."""
    sums = list(map(file_sha256, tensor_files(weights)))
    return sums[0] if len(sums) == 1 else digest(sums)


def fetch(name: str) -> Path:
    """Download an encoder into Hugging Face's cache, and return its file or folder there."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

    model, _, revision = name.partition("@")
    if model in RESNETS and revision:
        raise InputError(f"Config, `encoder.name`: `{model}` has fixed weights. Remove `@{revision}`.")
    repository = _repository(model)
    try:
        if name in RESNETS:
            cached = try_to_load_from_cache(repository, FILE)
            file = Path(cached if isinstance(cached, str) else hf_hub_download(repository, FILE))
            if sha256(file) != SHA256:
                raise InputError(f"{file} does not have the published checksum. Delete it and run again.")
            return file
        for tensors in ([*TENSORS[:-1], INDEX], TENSORS[-1:]):
            patterns = [*tensors, *DESCRIPTIONS]
            folder = Path(snapshot_download(repository, revision=revision or None, allow_patterns=patterns))
            if folder.is_dir() and _model_file_names([path.name for path in folder.iterdir()]):
                return folder
    except InputError:
        raise
    except Exception as error:  # the HTTP client's errors, such as a proxy's refusal, are not OSErrors
        raise InputError(_download_problem(repository, error)) from error
    raise InputError(f"{repository} holds neither {FILE} nor {TENSORS[-1]}. Choose another encoder.")


def download(target: Path, name: str = "resnet50") -> None:
    cached = fetch(name)
    with atomic_write(target) as draft:
        if cached.is_file():
            shutil.copyfile(cached, draft)
        else:
            draft.mkdir()
            for file in model_files(cached):
                shutil.copyfile(file, draft / file.name)


def _model_file_names(names: list[str]) -> list[str]:
    for pattern in TENSORS:
        if tensors := sorted(name for name in names if "/" not in name and Path(name).match(pattern)):
            index = [INDEX] if len(tensors) > 1 else []
            return tensors + [name for name in (*index, *DESCRIPTIONS) if name in names]
    return []


def _repository(name: str) -> str:
    if name in RESNETS:
        return REPOSITORY
    if preset := preset_of(name):
        return preset.repository
    if "/" in name:
        return name
    from timm.models import get_pretrained_cfg, is_model

    try:
        found = get_pretrained_cfg(name) if is_model(name) else None
    except RuntimeError:  # an unknown tag
        found = None
    if not found or not found.hf_hub_id:
        raise InputError(
            f"Config, `encoder.name`: timm has no weights called `{name}`. Give one of its models, a Hugging "
            f"Face repository as owner/name, or one of {', '.join([*RESNETS, *PRESETS])}."
        )
    return found.hf_hub_id


def _download_problem(repository: str, error: Exception) -> str:
    page = f"https://huggingface.co/{repository}"
    offline = f"get its files from {page} and give their folder as `encoder.weights`."
    status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return (
            f"Hugging Face refuses {repository} ({status}): it is gated, private or misspelt. If it "
            f"is gated, accept its terms on its page, then run `hf auth login` or set HF_TOKEN. Or {offline}"
        )
    return (
        f"The encoder's weights could not be downloaded ({type(error).__name__}: {error}). Check the "
        f"network, any proxy in HTTPS_PROXY and the free disk space, or {offline}"
    )
