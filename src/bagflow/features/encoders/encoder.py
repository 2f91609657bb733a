"""Pixels to features on one device."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.errors import InputError
from bagflow.features.encoders.fast_paths import CheckedNetwork, ComputePath, fast_paths
from bagflow.features.encoders.networks import load_network
from bagflow.features.encoders.prepare import Prepare
from bagflow.features.encoders.presets import RESNETS
from bagflow.features.encoders.stain import StainMap
from bagflow.features.encoders.weights import sha256
from bagflow.features.settings import EncoderSettings
from bagflow.features.sharpness import sharpness

log = logging.getLogger(__name__)

GPU_BATCH = 256
GPU_BATCH_OF_OTHERS = 64
"""Leaves room for a billion weights."""
CPU_BATCH = 2
"""Each core encodes batches of its own, small enough to stay in its cache."""

Result = TypeVar("Result")


class Encodings(NamedTuple):
    features: NDArray[np.float16]
    sharpness: NDArray[np.float32]
    precisions: set[str]
    """What the features were computed in."""


class Encoder:
    """Turns uint8 tiles of shape (n, side, side, 3) into features. Threads may share it."""

    def __init__(
        self,
        settings: EncoderSettings,
        weights: Path,
        device: torch.device,
        paths: Sequence[ComputePath] | None = None,
    ) -> None:
        """`paths` are the fast paths to try. By default they are all that the settings and device allow."""
        checksum = sha256(weights)
        if settings.sha256 not in (None, checksum):
            raise InputError(
                f"{weights} holds other weights than are asked for: its checksum is {checksum}, not "
                f"{settings.sha256}. Give the right ones as `encoder.weights`, or to `predict` as --weights."
            )
        if device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions keep only float16's digits
        load = partial(load_network, settings.name, weights, device)
        self.network = CheckedNetwork(load, fast_paths(settings, device) if paths is None else paths)
        transform = self.network.plain().transform
        if stages := RESNETS.get(settings.name):
            gpu_batch, self.width = GPU_BATCH, 128 << stages
        else:
            blank = torch.zeros(1, 3, transform.input_px, transform.input_px, device=device)
            gpu_batch, self.width = GPU_BATCH_OF_OTHERS, self.network.plain()(blank).shape[1]
        self.device = self._cutting_device = device
        self.batch_size = gpu_batch if device.type == "cuda" else CPU_BATCH
        self.identity = {
            "name": settings.name,
            "weights_sha256": checksum,
            **transform.identity,
            **settings.stain_identity,
        }
        self._prepare = Prepare(transform, device)

    def cut(self, pixels: Tensor, corners: Tensor, side: int) -> Tensor:
        """Cut tiles out of an (H, W, 3) picture on the device, or on the host once the device is full."""
        try:
            return cut_tiles(pixels, corners, side, self._cutting_device)
        except torch.OutOfMemoryError:
            self._lower_batch(self.batch_size)
            self._cutting_device = torch.device("cpu")
            return cut_tiles(pixels, corners, side, self._cutting_device)

    def check(self, tiles: Tensor, stain: StainMap | None = None) -> None:
        """Choose the fast path on these tiles. Otherwise the first tiles to be encoded choose it."""
        self._within_memory(lambda size: self.network.choose(self._images(tiles, stain), size))

    def encode(self, parts: Sequence[Tensor], stain: StainMap | None = None) -> Encodings:
        """Encode tiles of one size, which may come in several parts."""

        def attempt(size: int) -> Encodings:
            # After a failure, the parts are joined on the host so that the device holds one batch only.
            fits = sum(map(len, parts)) <= size and len({part.device for part in parts}) == 1
            tiles = torch.cat([part if fits else part.cpu() for part in parts])
            features, scores, precisions = [], [], set()
            for batch in torch.split(tiles, size):
                images = self._images(batch, stain)
                batch_scores = sharpness(self._prepare.green(images))
                batch_features, path = self.network(images, size)
                features.append(batch_features)
                scores.append(batch_scores.cpu())
                precisions.add(path.precision)
            return Encodings(torch.cat(features).numpy(), torch.cat(scores).numpy(), precisions)

        return self._within_memory(attempt)

    def __call__(self, tiles: Tensor) -> NDArray[np.float16]:
        """Return the tiles' features, of shape (n, width)."""
        return self.encode([tiles]).features

    def _images(self, tiles: Tensor, stain: StainMap | None) -> Tensor:
        return self._prepare(tiles.to(self.device).permute(0, 3, 1, 2), stain)

    @torch.inference_mode()
    def _within_memory(self, attempt: Callable[[int], Result]) -> Result:
        """Call `attempt` with the batch size, which is halved for good whenever GPU memory runs out."""
        while True:
            size = self.batch_size  # read once: another thread may halve it
            try:
                return attempt(size)
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                self._lower_batch(size)

    def _lower_batch(self, too_large: int) -> None:
        self.batch_size = min(self.batch_size, max(too_large // 2, 1))
        log.warning("The GPU ran out of memory, so batches now hold %d tiles.", self.batch_size)


def cut_tiles(pixels: Tensor, corners: Tensor, side: int, device: torch.device) -> Tensor:
    pixels, corners = (part.to(device, non_blocking=True) for part in (pixels, corners))
    # Rows of bytes are copied several times faster than pixels of three.
    windows = pixels.flatten(1).unfold(0, side, 1).unfold(1, 3 * side, 3)
    return windows[corners[:, 1], corners[:, 0]].view(-1, side, side, 3)
