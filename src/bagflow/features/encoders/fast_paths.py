"""The fast ways to run a network, and the check against the plain way that each must pass before use."""

import gc
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock

import torch
from torch import Tensor
from torch.nn.functional import pad

from bagflow.errors import InputError
from bagflow.features.encoders.networks import Network
from bagflow.features.encoders.presets import RESNETS, preset_of
from bagflow.features.settings import EncoderSettings
from bagflow.utils.devices import has_bfloat16, has_float16, has_onednn

log = logging.getLogger(__name__)

CHECKED_TILES = 4
# A tolerance is the mean distance from the plain features, as a share of their length.
EXACT_TOLERANCE = 0.002
AUTO_TOLERANCE = 0.025
"""A cosine of 0.9997 on the tiles that are checked, which leaves a margin for the rest to keep 0.999."""
RESNET_BFLOAT16_TOLERANCE = 0.045
"""A cosine of 0.999. This network is known to lie at 0.01 to 0.02, so it needs no margin."""
HALF_TOLERANCE = 0.14
"""A cosine of 0.99."""


class NotFiniteError(InputError, FloatingPointError):
    """Even float32 gives features that cannot be stored, so the weights are broken."""

    def __init__(self, *problems: str) -> None:
        default = "The encoder gave values that are not finite or too large to store. Check its weights."
        super().__init__(*problems or [default])


@dataclass(frozen=True)
class ComputePath:
    dtype: torch.dtype = torch.float32
    fused: bool = False
    """Whether it calls operators that PyTorch does not document, and may change."""
    tolerance: float = EXACT_TOLERANCE

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def __str__(self) -> str:
        return f"{self.precision} with {'fused' if self.fused else 'plain'} operators"


PLAIN = ComputePath()


def fast_paths(settings: EncoderSettings, device: torch.device) -> list[ComputePath]:
    """List the paths that are worth trying on this device, the fastest first."""
    preset, is_resnet = preset_of(settings.name), settings.name in RESNETS
    lowest = {"half": "float16", "float32": "float32", "auto": preset.precision if preset else "float16"}
    tolerances = {}
    if lowest[settings.precision] == "float16" and has_float16(device):
        tolerances[torch.float16] = AUTO_TOLERANCE
    if lowest[settings.precision] != "float32" and has_bfloat16(device):
        tolerances[torch.bfloat16] = RESNET_BFLOAT16_TOLERANCE if is_resnet else AUTO_TOLERANCE
    if settings.precision == "half":
        tolerances = dict.fromkeys(tolerances, HALF_TOLERANCE)
    tolerances[torch.float32] = EXACT_TOLERANCE

    has_cudnn = device.type == "cuda" and bool(torch.version.cuda)
    paths = []
    for dtype, tolerance in tolerances.items():
        # In bfloat16, PyTorch's own linear layers already run on oneDNN.
        fuses_linear = dtype == torch.float32 and has_onednn(device)
        if (has_cudnn or has_onednn(device)) if is_resnet else fuses_linear:
            paths.append(ComputePath(dtype, True, tolerance))
        if dtype != torch.float32:
            paths.append(ComputePath(dtype, False, tolerance))
    return paths


def relative_error(features: Tensor, plain: Tensor) -> float:
    """Return the mean distance between matching rows, as a share of the plain row's length."""
    return float(((features - plain).norm(dim=1) / plain.norm(dim=1).clamp(min=1e-12)).mean())


def run_padded(network: Network, images: Tensor, batch_size: int) -> Tensor:
    """One batch shape means one set of kernels, and features that do not depend on their neighbours."""
    features = []
    for batch in torch.split(images, batch_size):
        full = pad(batch, (0,) * 7 + (batch_size - len(batch),)) if len(batch) < batch_size else batch
        features.append(network(full.contiguous(memory_format=torch.channels_last))[: len(batch)])
    return torch.cat(features)


class CheckedNetwork:
    """Runs a network on the fastest path that agrees with the plain one, and leaves a path that fails.

    Threads may share it. Only one copy of the weights is kept, so leaving a path loads them again.
    """

    def __init__(self, load: Callable[[], Network], paths: Sequence[ComputePath]) -> None:
        self._load, self._untried, self._lock = load, list(paths), Lock()
        self._plain: Network | None = load()
        self._chosen: tuple[Network, ComputePath] | None = None

    @property
    def path(self) -> ComputePath | None:
        """The path in use, or None until the first tiles have been seen."""
        return self._chosen and self._chosen[1]

    def plain(self) -> Network:
        if self._plain is None:
            gc.collect()  # a failed path's weights may hang in a reference cycle
            self._plain = self._load()
        return self._plain

    def choose(self, images: Tensor, batch_size: int) -> tuple[Network, ComputePath]:
        """Return the network to use. If none is chosen yet, check the fast paths on these images."""
        with self._lock:
            self._chosen = self._chosen or self._first_that_agrees(images[:CHECKED_TILES], batch_size)
            return self._chosen

    def __call__(self, images: Tensor, batch_size: int) -> tuple[Tensor, ComputePath]:
        """Return finite float16 features on the host, and the path that made them."""
        suspects = images
        while True:
            network, path = self.choose(suspects, batch_size)
            try:
                features = run_padded(network, images, batch_size).half().cpu()
            except Exception as error:
                if path == PLAIN or isinstance(error, torch.OutOfMemoryError):
                    raise
                reason = _describe(error)
            else:
                if (finite := features.isfinite().all(1)).all():
                    return features, path
                if path == PLAIN:
                    raise NotFiniteError
                suspects, reason = images[~finite], "it gave values that are not finite"
            del network
            with self._lock:
                if self.path == path:  # or another thread has left it already
                    self._chosen = None
                    log.warning("The encoder stops using %s: %s.", path, reason)

    def _first_that_agrees(self, images: Tensor, batch_size: int) -> tuple[Network, ComputePath]:
        if self._untried:
            expected = run_padded(self.plain(), images, min(batch_size, len(images)))
            if not expected.half().isfinite().all():
                raise NotFiniteError
        while self._untried:
            path, network, self._plain = self._untried[0], self.plain(), None
            reason = _disagreement(network, path, images, expected, batch_size)
            del self._untried[0]  # not before: after running out of memory, the path is tried again
            if not reason:
                log.info("The encoder uses %s, which agrees with plain float32.", path)
                return network, path
            log.warning("The encoder does not use %s: %s.", path, reason)
            del network
        log.info("The encoder uses %s.", PLAIN)
        return self.plain(), PLAIN


def _disagreement(
    network: Network, path: ComputePath, images: Tensor, expected: Tensor, batch_size: int
) -> str | None:
    """Put the network on the path, and say why it must not be used, if it must not."""
    try:
        network.accelerate(path.dtype, path.fused)
        features = run_padded(network, images, batch_size)
        error = relative_error(features, expected)
    except torch.OutOfMemoryError:
        raise
    except Exception as failure:
        return _describe(failure)
    if not features.isfinite().all():
        return "it gave values that are not finite"
    return None if error <= path.tolerance else f"its features differ from plain float32 by {error:.1%}"


def _describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"it raised {type(error).__name__} ({first_line[:200]})"
