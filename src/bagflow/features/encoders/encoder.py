"""Pixels to features on one device."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from bagflow.errors import InputError
from bagflow.features.encoders.networks import load_network
from bagflow.features.encoders.prepare import Prepare
from bagflow.features.encoders.presets import RESNETS
from bagflow.features.encoders.resnet import ResNet50, fastest_convolution
from bagflow.features.encoders.transform import Transform
from bagflow.features.encoders.weights import model_files, sha256
from bagflow.features.settings import EncoderSettings
from bagflow.utils.devices import has_bfloat16

GPU_BATCH = 256
GPU_BATCH_OF_OTHERS = 64
"""Leaves room for a billion weights."""
CPU_BATCH = 2
"""Each core encodes batches of its own, small enough to stay in its cache."""


class NotFiniteError(InputError, FloatingPointError):
    """Half precision overflowed, or the weights are broken."""


def fastest_precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else torch.float32
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


class Encoder:
    def __init__(self, settings: EncoderSettings, weights: Path, device: torch.device) -> None:
        self.device = device
        # bfloat16, a processor's only short format, keeps too few digits for some other networks.
        is_safe = device.type == "cuda" or settings.name in RESNETS
        may_round = settings.precision == "half" or (settings.precision == "auto" and is_safe)
        self.dtype = fastest_precision(device) if may_round else torch.float32
        if device.type == "cuda" and self.dtype == torch.float32:
            torch.backends.cudnn.allow_tf32 = False  # or convolutions keep only float16's digits
        checksum = sha256(weights)
        if settings.sha256 not in (None, checksum):
            raise InputError(
                f"{weights} holds other weights than are asked for: its checksum is {checksum}, not "
                f"{settings.sha256}. Give the right ones as `encoder.weights`, or to `predict` as --weights."
            )
        self.network: Callable[[Tensor], Tensor]
        if stages := RESNETS.get(settings.name):
            file, kind = model_files(weights)[0], fastest_convolution(device)
            self.network = resnet = ResNet50(file, device, self.dtype, kind, stages)
            transform, gpu_batch, self._input_dtype, self.width = (
                Transform(),
                GPU_BATCH,
                self.dtype,
                resnet.width,
            )
        else:
            self.network = network = load_network(settings.name, weights)
            network.place(device, self.dtype)
            transform, gpu_batch, self._input_dtype = network.transform, GPU_BATCH_OF_OTHERS, torch.float32
            self.width = network(
                torch.zeros(1, 3, transform.input_px, transform.input_px, device=device)
            ).shape[1]
        self.batch_size = gpu_batch if device.type == "cuda" else CPU_BATCH
        self.identity = {"name": settings.name, "weights_sha256": checksum, **transform.identity}
        self._prepare = Prepare(transform, device)

    def cut(self, pixels: Tensor, corners: Tensor, side: int) -> Tensor:
        """Squares of an (H, W, 3) uint8 picture, as (n, side, side, 3) on the device."""
        pixels, corners = (part.to(self.device, non_blocking=True) for part in (pixels, corners))
        # Rows of bytes are copied several times faster than pixels of three.
        windows = pixels.flatten(1).unfold(0, side, 1).unfold(1, 3 * side, 3)
        return windows[corners[:, 1], corners[:, 0]].view(-1, side, side, 3)

    def __call__(self, squares: Tensor) -> NDArray[np.float16]:
        """(n, side, side, 3) uint8 -> (n, width). If GPU memory runs out, the batch stays halved."""
        while True:
            size = self.batch_size  # read once: another thread may halve it
            try:
                return np.concatenate([self._encode(part, size) for part in torch.split(squares, size)])
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                self.batch_size = min(self.batch_size, size // 2)

    @torch.inference_mode()
    def _encode(self, squares: Tensor, batch_size: int) -> NDArray[np.float16]:
        count = len(squares)
        # One batch shape means one set of kernels, and features that do not depend on their neighbours.
        images = pad(squares, (0,) * 7 + (batch_size - count,)).permute(0, 3, 1, 2)
        images = self._prepare(images).to(self._input_dtype, memory_format=torch.channels_last)
        features = self.network(images)[:count].half().cpu()
        if not features.isfinite().all():
            raise NotFiniteError(
                "The encoder gave values that are not finite in float16, and they were not stored. "
                "Set `encoder.precision: float32`; if it is that already, check the weights."
            )
        return features.numpy()
