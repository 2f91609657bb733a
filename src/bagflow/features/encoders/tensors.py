"""Reading weights into a network, so that they are in memory only once."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from bagflow.errors import InputError, is_the_files_fault
from bagflow.features.encoders.weights import tensor_files


def read_tensors(weights: Path) -> dict[str, Tensor]:
    """Read a model's file or files, with floats as float32. No code in them is run.

    They are not memory-mapped: a mapping would stay resident beside the weights' 16-bit copy.
    """
    state: dict[str, Tensor] = {}
    for file in tensor_files(weights):
        try:
            if file.suffix == ".safetensors":
                state |= load_file(file, backend="pread")
            else:
                state |= torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:
            if not is_the_files_fault(error):
                raise
            raise InputError(
                f"{file} is damaged, unreadable, or more than a dictionary of tensors."
            ) from error
    for name, value in state.items():
        if isinstance(value, Tensor) and value.is_floating_point():
            state[name] = value.float()
    return state


@contextmanager
def without_weights() -> Iterator[None]:
    """Build networks whose parameters take no memory. Buffers stay real, since files may not hold them."""

    def to_meta(module: nn.Module, name: str, parameter: nn.Parameter) -> nn.Parameter | None:
        return None if parameter.is_meta else nn.Parameter(parameter.to("meta"), parameter.requires_grad)

    with register_module_parameter_registration_hook(to_meta):  # type: ignore[arg-type]
        yield


def misfits(model: nn.Module, state: dict[str, Tensor]) -> Collection[str]:
    """Return the names of the weights that are missing, surplus, or of another shape."""
    wanted = model.state_dict()
    unmatched = {key for key in state.keys() ^ wanted.keys() if "num_batches_tracked" not in key}
    return unmatched or [key for key in state.keys() & wanted.keys() if state[key].shape != wanted[key].shape]


def refuse_misfits(keys: Collection[str], weights: Path, name: str) -> None:
    if keys:
        raise InputError(f"{weights} does not fit `{name}`: {len(keys)} weights differ, such as {min(keys)}.")
