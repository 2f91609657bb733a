"""A network from timm or transformers, and the ways to run it faster than plain float32."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bagflow.features.encoders.transform import Transform

PACKED_ROWS = 512
"""About the tokens in one batch on a processor. oneDNN lays the weights out for this many."""


class OneDnnLinear(nn.Module):
    """A float32 linear layer on oneDNN, which on AMD processors is twice as fast as PyTorch's default."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, PACKED_ROWS)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        return result


class Float32Layer(nn.Module):
    """A convolution that stays in float32 under autocast."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.layer, self.weight = layer, layer.weight  # transformers reads the weight's dtype

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            result: Tensor = self.layer(x.float())
        return result


@dataclass
class Pretrained:
    """Maps normalised images (B, 3, H, W) to float32 features (B, width)."""

    module: nn.Module
    embed: Callable[[Tensor], Tensor]
    transform: Transform
    dtype: torch.dtype = torch.float32

    def accelerate(self, dtype: torch.dtype, fused: bool) -> None:
        """Convert the layers one at a time, in place. Norms and the residual stream keep float32."""
        self.dtype = dtype
        for name in [name for name, _ in self.module.named_modules()]:
            layer = self.module.get_submodule(name)
            if type(layer) is nn.Linear and fused:
                self.module.set_submodule(name, OneDnnLinear(layer))
            elif type(layer) is nn.Conv2d and layer.in_channels == 3 and dtype == torch.bfloat16:
                # bfloat16 cannot tell neighbouring grey levels apart, and pale tiles differ by little else.
                self.module.set_submodule(name, Float32Layer(layer))
            elif type(layer) in (nn.Linear, nn.Conv2d):
                layer.to(dtype)

    def __call__(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return self.embed(images).float()


def with_patch_mean(tokens: Tensor, prefix_tokens: int) -> Tensor:
    """Join the class token and the mean of the patch tokens, which follow the class and register tokens."""
    return torch.cat([tokens[:, 0].float(), tokens[:, prefix_tokens:].float().mean(1)], dim=1)
