"""Numerical libraries that load on first use, because planning a run needs tasks but none of these."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "Floats", "Tensor", "np", "special", "torch"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray
    from scipy import special
    from torch import Tensor

    Array = NDArray[Any]
    Floats = NDArray[np.float64]
else:
    np, special, torch = map(_LazyModule, ("numpy", "scipy.special", "torch"))
    Array = Floats = Tensor = Any
