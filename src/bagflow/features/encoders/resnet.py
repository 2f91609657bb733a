"""ResNet50 to its third or fourth stage, for inference only, with each convolution as one fused kernel.

It is built straight from the weights, since importing timm takes as long as encoding a small slide.
"""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d
from torch.nn.utils.fusion import fuse_conv_bn_weights

from bagflow.errors import InputError
from bagflow.features.encoders.tensors import read_tensors
from bagflow.features.encoders.transform import Transform

BLOCKS = {"layer1": 3, "layer2": 4, "layer3": 6, "layer4": 3}
ONE = [1, 1]


class Convolution:
    """Computes relu(conv(x) + residual) with public operators. Batch norm is folded into the weights."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int) -> None:
        self.weight, self.bias = weight.contiguous(memory_format=torch.channels_last), bias
        self.stride, self.padding = [stride] * 2, [weight.shape[-1] // 2] * 2

    def linear(self, x: Tensor) -> Tensor:
        return conv2d(x, self.weight, self.bias, self.stride, self.padding)

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        return (self.linear(x) if residual is None else self.linear(x).add_(residual)).relu_()


class CudnnConvolution(Convolution):
    """The same in one cuDNN kernel."""

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        geometry = (self.stride, self.padding, ONE, 1)
        if residual is None:
            return torch.cudnn_convolution_relu(x, self.weight, self.bias, *geometry)
        return torch.cudnn_convolution_add_relu(x, self.weight, residual, 1.0, self.bias, *geometry)


class OneDnnConvolution(Convolution):
    """The same in the oneDNN kernels that torch.compile would choose, without its minute of compiling."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int) -> None:
        super().__init__(weight, bias, stride)
        self.geometry = (self.padding, self.stride, ONE, 1)
        self.packed: Tensor | None = None

    def linear(self, x: Tensor) -> Tensor:
        return self._run(x, "none")

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if residual is None:
            return self._run(x, "relu")
        operands = (residual, x, self._packed_for(x), self.bias, *self.geometry)
        torch.ops.mkldnn._convolution_pointwise_.binary(*operands, "add", 1.0, "relu", [], None)
        return residual

    def _run(self, x: Tensor, activation: str) -> Tensor:
        operands = (x, self._packed_for(x), self.bias, *self.geometry)
        result: Tensor = torch.ops.mkldnn._convolution_pointwise(*operands, activation, [], None)
        return result

    def _packed_for(self, x: Tensor) -> Tensor:
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, x.shape)
        return self.packed


class ResNet50:
    """Maps normalised, channels-last images (B, 3, H, W) to float32 features (B, width)."""

    def __init__(self, weights: Path, device: torch.device, stages: int = 3) -> None:
        state, layers = read_tensors(weights), tuple(BLOCKS)[:stages]
        self.transform = Transform()

        def folded(conv: str, norm: str, stride: int = 1) -> Convolution:
            names = (f"{norm}.{part}" for part in ("running_mean", "running_var", "weight", "bias"))
            try:
                weight, mean, variance, gain, shift = (state.pop(n) for n in (f"{conv}.weight", *names))
            except KeyError as error:
                raise InputError(f"{weights} is not a ResNet50's weights: it lacks {error}.") from error
            weight, bias = fuse_conv_bn_weights(weight, None, mean, variance, 1e-5, gain, shift)
            return Convolution(weight.detach().to(device), bias.detach().to(device), stride)

        self.stem = folded("conv1", "bn1", 2)
        self.blocks = []
        for layer in layers:
            for number in range(BLOCKS[layer]):
                at, stride = f"{layer}.{number}", 2 if number == 0 and layer != "layer1" else 1
                path = [folded(f"{at}.conv{i}", f"{at}.bn{i}", stride if i == 2 else 1) for i in (1, 2, 3)]
                shortcut = None if number else folded(f"{at}.downsample.0", f"{at}.downsample.1", stride)
                self.blocks.append((path, shortcut))
        if extra := [name for name in state if name.startswith(layers) and "num_batches" not in name]:
            raise InputError(f"{weights} is not a ResNet50's weights: it also holds {extra[0]}.")

    def accelerate(self, dtype: torch.dtype, fused: bool) -> None:
        fused_kind = CudnnConvolution if self.stem.weight.is_cuda else OneDnnConvolution
        kind = fused_kind if fused else Convolution

        def converted(layer: Convolution) -> Convolution:
            return kind(layer.weight.to(dtype), layer.bias.to(dtype), layer.stride[0])

        self.stem = converted(self.stem)
        self.blocks = [
            ([*map(converted, path)], shortcut and converted(shortcut)) for path, shortcut in self.blocks
        ]

    def __call__(self, images: Tensor) -> Tensor:
        x = max_pool2d(self.stem(images.to(self.stem.weight.dtype)), 3, 2, 1)
        for (narrow, spatial, widen), shortcut in self.blocks:
            x = widen(spatial(narrow(x)), shortcut.linear(x) if shortcut else x)
        return x.mean((2, 3), dtype=torch.float32)
