"""Where tensors live, and how they get there."""

import os
from pathlib import Path

import torch

from bagflow.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """With "auto", a GPU that is there but does not work is an error: a CPU could take weeks instead."""
    if name == "auto":
        name = "cuda" if torch.cuda.device_count() or _driver_offers_a_gpu() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise InputError(
            f"PyTorch {torch.__version__} can use no GPU here. Check the driver with nvidia-smi and install "
            "a PyTorch that it supports, or set `device: cpu`."
        )
    return torch.device(name)


def _driver_offers_a_gpu() -> bool:
    """With a broken driver, PyTorch counts no GPU and only warns."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    return not hidden and any(os.access(node, os.R_OK) for node in Path("/dev").glob("nvidia[0-9]*"))


def has_bfloat16(device: torch.device) -> bool:
    """Natively: where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def pin(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A host tensor that `device` can copy without making the host wait."""
    return tensor.pin_memory() if device.type == "cuda" else tensor


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    return pin(tensor, device).to(device, non_blocking=True)
