"""Training's whole state on disk, so that a killed run ends exactly as an undisturbed one."""

from pathlib import Path
from time import monotonic

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bagflow.utils.files import atomic_write

MIN_SECONDS_APART = 10
"""Quicker epochs are cheaper to repeat than to save."""


class Checkpoint:
    """Restores the network, optimiser and `rng` from `path`, if it exists. With no path, it keeps nothing."""

    def __init__(
        self,
        path: Path | None,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        rng: np.random.Generator,
    ) -> None:
        self.path, self.network, self.optimiser, self.rng = path, network, optimiser, rng
        self.device, self._saved_at = next(network.parameters()).device, monotonic()
        self.losses: list[NDArray[np.float64]] = []
        """Of each epoch so far, (2, S): training and validation."""
        self.best: dict[int, dict[str, Tensor]] = {}
        """Each split's best weights so far."""
        if path and path.exists():
            state = torch.load(path, map_location="cpu", weights_only=True)
            self.losses, self.best = list(state["losses"].numpy()), state["best"]
            network.load_state_dict(state["network"])
            optimiser.load_state_dict(state["optimiser"])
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
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "numpy": self.rng.bit_generator.state,
            "cpu": torch.get_rng_state(),
        }
        if self.device.type == "cuda":
            state["cuda"] = torch.cuda.get_rng_state(self.device)
        with atomic_write(self.path) as draft, draft.open("wb") as file:
            torch.save(state, file)
        self._saved_at = monotonic()
