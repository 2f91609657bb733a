"""Training's whole state on disk, so that a killed run ends exactly as an undisturbed one."""

from collections.abc import Sequence
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.utils.files import atomic_write

MIN_SECONDS_APART = 10
"""Quicker epochs are cheaper to repeat than to save."""


class Checkpoint:
    """Refills `tensors` and `rng` in place from `path`, if it exists. With no path, keeps nothing."""

    def __init__(self, path: Path | None, tensors: Sequence[Tensor], rng: np.random.Generator) -> None:
        self.path, self.tensors, self.rng = path, tensors, rng
        self.device, self._saved_at = tensors[0].device, monotonic()
        self.losses: list[NDArray[np.float64]] = []
        """Of each epoch so far, (2, S): training and validation."""
        self.best: dict[int, dict[str, Tensor]] = {}
        """Each split's best weights so far."""
        if path and path.exists():
            state = torch.load(path, map_location="cpu", weights_only=True)
            self.losses, self.best = list(state["losses"].numpy()), state["best"]
            for tensor, value in zip(tensors, state["tensors"], strict=True):
                tensor.copy_(value)
            rng.bit_generator.state = state["numpy"]
            torch.set_rng_state(state["cpu"])
            if self.device.type == "cuda" and "cuda" in state:
                torch.cuda.set_rng_state(state["cuda"], self.device)

    def save(self) -> None:
        if not self.path or monotonic() - self._saved_at < MIN_SECONDS_APART:
            return
        state = {
            "losses": torch.from_numpy(np.stack(self.losses)),
            "best": self.best,
            "tensors": list(self.tensors),
            "numpy": self.rng.bit_generator.state,
            "cpu": torch.get_rng_state(),
        }
        if self.device.type == "cuda":
            state["cuda"] = torch.cuda.get_rng_state(self.device)
        with atomic_write(self.path) as draft, draft.open("wb") as file:
            torch.save(state, file)
        self._saved_at = monotonic()
