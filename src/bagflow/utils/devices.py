"""Where tensors live, and how they get there."""

import logging
import os
from functools import cache
from pathlib import Path

import torch

from bagflow.errors import InputError

log = logging.getLogger(__name__)


def choose_device(name: str = "auto") -> torch.device:
    """Return the named device. With "auto", a broken GPU is an error, since a CPU could take weeks."""
    if name == "auto":
        name = "cuda" if torch.cuda.device_count() or _driver_offers_a_gpu() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise InputError(
            f"PyTorch {torch.__version__} can use no GPU here. Check the driver with nvidia-smi and install "
            "a PyTorch that it supports, or set `device: cpu`."
        )
    return torch.device(name)


def _driver_offers_a_gpu() -> bool:
    """Look for a GPU's device node. With a broken driver, PyTorch counts no GPU and only warns."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    return not hidden and any(os.access(node, os.R_OK) for node in Path("/dev").glob("nvidia[0-9]*"))


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether the device has bfloat16 natively. Where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and _processor_has_bfloat16()


@cache
def _processor_has_bfloat16() -> bool:
    try:
        return bool(torch.cpu._is_avx512_bf16_supported())
    except Exception as error:  # the function is private, so any release may change it
        log.warning("PyTorch cannot say if this processor has bfloat16 (%r), so float32 is used.", error)
        return False


def has_float16(device: torch.device) -> bool:
    """Tell whether the device is a GPU with tensor cores."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)


def has_onednn(device: torch.device) -> bool:
    """Tell whether the device is a processor on which oneDNN's kernels are fast."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def pin(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return a host tensor that `device` can copy without making the host wait."""
    return tensor.pin_memory() if device.type == "cuda" else tensor


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    return pin(tensor, device).to(device, non_blocking=True)
