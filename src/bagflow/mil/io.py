"""Models on disk, as JSON and safetensors, so that loading one never runs code.

A model folder has CARD, which lists the checksum of every other file, and two files for each fold.
Only saving and loading a model's weights imports torch.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from bagflow.errors import InputError
from bagflow.mil import format1
from bagflow.tasks import AnyTask, Task
from bagflow.utils.files import atomic_write, file_sha256

if TYPE_CHECKING:
    from bagflow.mil.cross_fitting import CrossFitted

FORMAT_VERSION = 2
CARD = "model.json"


def fold_name(repeat: int, fold: int) -> str:
    return f"repeat{repeat}-fold{fold}"


def save_model(stem: Path, model: "CrossFitted", about: Mapping[str, Any]) -> None:
    """Write <stem>.json and <stem>.safetensors."""
    from safetensors.torch import save

    stem.with_suffix(".json").write_text(json.dumps({**about, **model.describe()}, indent=2))
    stem.with_suffix(".safetensors").write_bytes(save(model.state()))


def assemble(folder: Path, files: Iterable[Path], card: Mapping[str, Any]) -> None:
    """Make a model folder of these files and a card, which gains their checksums."""
    with atomic_write(folder) as draft:
        draft.mkdir()
        checksums = {file.name: file_sha256(Path(shutil.copy(file, draft))) for file in files}
        (draft / CARD).write_text(
            json.dumps({"format_version": FORMAT_VERSION, **card, "checksums": checksums}, indent=2)
        )


def read_card(folder: Path) -> dict[str, Any]:
    """Read a model folder's card, in today's format whichever it was written in."""
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} is not a model: it has no {CARD}. Give results/<study>/models/<model>.")
    with _damage_in(folder, CARD):
        card: dict[str, Any] = json.loads((folder / CARD).read_bytes())
        if card["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer bagflow. Upgrade to read it.")
        return format1.card(card) if card["format_version"] == 1 else card


def read_file(folder: Path, card: Mapping[str, Any], name: str) -> bytes:
    """Read one of the model's files. Raise InputError unless it is the one that the card was written for."""
    with _damage_in(folder, name):
        content = (folder / Path(name).name).read_bytes()
        if card["format_version"] > 1 and hashlib.sha256(content).hexdigest() != card["checksums"][name]:
            raise InputError(
                f"{name} of {folder} fails its checksum: it is damaged, or belongs to another model. "
                "Copy the whole folder again."
            )
        return content


def read_folds(folder: Path) -> list[dict[str, Any]]:
    """Return each fold's description: its place, settings, calibration and, of a combination, its parts."""
    card, folds = read_card(folder), []
    for name in card["folds"]:
        with _damage_in(folder, name):
            fold = json.loads(read_file(folder, card, f"{name}.json"))
            folds.append(format1.fold(fold, _task_of(card)) if card["format_version"] == 1 else fold)
    return folds


def training_curves(folder: Path) -> list[dict[str, Any]]:
    """Return a row for each epoch of each fold's networks, with the mean losses of their members."""

    def rows(name: str, model: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        for epoch in model.get("curve", []):
            yield {"model": name, **epoch, "kept": epoch["epoch"] == model["epoch"]}
        for part, described in model.get("parts", {}).items():
            yield from rows(part, described)

    name = read_card(folder)["model"]
    return [
        {"model": row["model"], "repeat": fold["repeat"], "fold": fold["fold"]} | row
        for fold in read_folds(folder)
        for row in rows(name, fold)
    ]


def load_models(folder: Path, device: str = "auto") -> "dict[tuple[int, int], CrossFitted]":
    """Load each fold's model, by repeat and fold."""
    from safetensors import SafetensorError
    from safetensors.torch import load

    from bagflow.mil.factory import model_class

    card, models = read_card(folder), {}
    for name, fold in zip(card["folds"], read_folds(folder), strict=True):
        with _damage_in(folder, name, SafetensorError):
            state = load(read_file(folder, card, f"{name}.safetensors"))
            if card["format_version"] == 1:
                state = format1.state(state, fold)
            model = model_class(card["model"])(**fold["settings"], device=device)
            models[fold["repeat"], fold["fold"]] = model.restore(state, fold, _task_of(card))
    return models


def _task_of(card: Mapping[str, Any]) -> Task:
    return TypeAdapter(AnyTask).validate_python(card["task"])


@contextmanager
def _damage_in(folder: Path, name: str, *errors: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (FileNotFoundError, ValueError, KeyError, TypeError, *errors)
    try:
        yield
    except InputError:
        raise
    except damage as error:
        raise InputError(f"{name} of {folder} is missing or damaged. Copy the model again.") from error
