"""The models that a config can name: each file in models/ that sets MODEL, under the file's name.

Listing them imports none, so that the workflow can check a config without waiting for torch.
"""

import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from bagflow.mil import models
from bagflow.utils.files import digest

if TYPE_CHECKING:
    from bagflow.mil.neural import NeuralClassifier


class Catalogue(Mapping[str, "type[NeuralClassifier]"]):
    def __init__(self) -> None:
        files = (file for folder in models.__path__ for file in Path(folder).glob("[a-z]*.py"))
        sources = {file.stem: file.read_text(encoding="utf-8") for file in sorted(files)}
        self._sources = {name: text for name, text in sources.items() if re.search(r"(?m)^MODEL\b", text)}

    def digest(self, name: str) -> str:
        """Changes when the model's file does."""
        return digest(self._sources[name])

    def __getitem__(self, name: str) -> "type[NeuralClassifier]":
        if name not in self._sources:
            raise KeyError(name)
        model: type[NeuralClassifier] = import_module(f"{models.__name__}.{name}").MODEL
        return model

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


MODELS = Catalogue()
