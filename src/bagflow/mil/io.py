"""Models on disk, as JSON and safetensors, so that loading one never runs code.

A model folder has CARD, and two files for each fold. Assembling one does not import torch.
"""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bagflow.errors import InputError
from bagflow.utils.files import atomic_write

if TYPE_CHECKING:
    from bagflow.mil.neural import NeuralClassifier

FORMAT_VERSION = 1
CARD = "model.json"
MACHINE_SETTINGS = ("device", "cache_gb")


def fold_name(repeat: int, fold: int) -> str:
    return f"repeat{repeat}-fold{fold}"


def save_fold(
    folder: Path, repeat: int, fold: int, model: "NeuralClassifier", about: Mapping[str, Any]
) -> None:
    from safetensors.torch import save

    settings = {key: value for key, value in model.get_params().items() if key not in MACHINE_SETTINGS}
    entry = {"repeat": repeat, "fold": fold, "epoch": model.epoch_, "settings": settings, **about}
    stem = folder / fold_name(repeat, fold)
    stem.with_suffix(".json").write_text(json.dumps(entry, indent=2))
    stem.with_suffix(".safetensors").write_bytes(save(model.state()))


def assemble(folder: Path, name: str, sources: Iterable[Path], about: Mapping[str, Any]) -> None:
    """One model folder from the folders that `save_fold` wrote into."""
    with atomic_write(folder) as draft:
        draft.mkdir()
        entries = [entry for source in sources for entry in sorted(source.glob("repeat*.json"))]
        for entry in entries:
            shutil.copy(entry, draft)
            shutil.copy(entry.with_suffix(".safetensors"), draft)
        card = {"format_version": FORMAT_VERSION, "model": name, **about, "folds": [e.stem for e in entries]}
        (draft / CARD).write_text(json.dumps(card, indent=2))


def read_card(folder: Path) -> dict[str, Any]:
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} is not a model: it has no {CARD}. Give results/<study>/models/<model>.")
    try:
        card: dict[str, Any] = json.loads((folder / CARD).read_bytes())
        is_newer = card["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / CARD} is damaged. Copy the model again.") from error
    if is_newer:
        raise InputError(f"{folder} was written by a newer bagflow. Upgrade to read it.")
    return card


def load_models(folder: Path, device: str = "auto") -> "dict[tuple[int, int], NeuralClassifier]":
    """By repeat and fold. The models predict positions in the card's `classes.names`."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    from bagflow.mil.catalogue import MODELS

    card = read_card(folder)
    classes, folds = range(len(card["classes"]["names"])), {}
    for name in card["folds"]:
        try:
            entry = json.loads((folder / f"{name}.json").read_bytes())
            model = MODELS[card["model"]](**entry["settings"], device=device)
            state = load_file(folder / f"{name}.safetensors")
        except (FileNotFoundError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{name} of {folder} is missing or damaged. Copy the model again.") from error
        if entry["settings"].get("clustering") == "precomputed" and "mean" in state:
            width = state["embed.0.weight"].shape[1]  # the first version's scaler also covered the clusters
            state |= {key: state[key][:, :width] for key in ("mean", "deviation")}
        folds[entry["repeat"], entry["fold"]] = model.restore(state, classes)
    return folds
