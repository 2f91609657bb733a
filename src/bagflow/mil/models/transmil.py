"""TransMIL: Shao et al., "Transformer based Correlated Multiple Instance Learning", NeurIPS 2021.

T tokens: the class token, then a bag's instances, of which the first are repeated to fill a square.
Each bag has its own square and landmarks, however far it is padded.
"""

from dataclasses import dataclass
from math import isqrt

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad, scaled_dot_product_attention

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.network import (
    Dropout,
    Network,
    Output,
    dense_layers,
    masked_softmax,
    pooled,
    rows_at,
)
from bagflow.mil.neural import NeuralClassifier

INVERSE_ROUNDS = 6
TAPS = 33


@dataclass(kw_only=True, eq=False, repr=False)
class TransMIL(NeuralClassifier):
    """Two blocks of Nyström self-attention, with convolutions between them, and a class token."""

    heads: int = 8
    landmarks: int = 256
    attention_dropout: float = 0.1

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return TransMILNetwork(self, features, classes, negative)


class TransMILNetwork(Network):
    def __init__(self, settings: TransMIL, features: int, classes: int, negative: int | None) -> None:
        super().__init__(negative)
        widths = (features, *settings.widths)
        self.embed = dense_layers(widths, settings.dropout)
        self.class_token = nn.Parameter(torch.randn(widths[-1]))
        self.first, self.second = NystromBlock(widths[-1], settings), NystromBlock(widths[-1], settings)
        self.positions = Positions(widths[-1])
        self.head = nn.Sequential(nn.LayerNorm(widths[-1]), nn.Linear(widths[-1], classes))
        # For heatmaps, since the paper scores no instances. It learns slowly, so it starts without noise.
        self.probe = nn.Parameter(torch.zeros(widths[-1] + 1, classes))

    def forward(self, instances: Tensor, mask: Tensor) -> Output:
        bags, padded = mask.shape
        sizes = mask.sum(1, keepdim=True)
        sides = (sizes - 0.5).double().sqrt().long() + 1
        cells = torch.arange((isqrt(padded - 1) + 1) ** 2, device=mask.device)
        features = self.embed(instances)
        square = rows_at(features, cells % sizes).float()
        tokens = torch.cat([self.class_token.expand(bags, 1, -1), square], dim=1)
        real = pad(cells < sides * sides, (1, 0), value=True)

        tokens, first = self.first(tokens, real, wanted=tokens.shape[1])
        tokens = torch.cat([tokens[:, :1], self.positions(tokens[:, 1:], sides)], dim=1)
        tokens, second = self.second(tokens, real, wanted=1)
        scores = torch.cat([first, second], dim=1).detach()[..., 1 : padded + 1]
        attention = masked_softmax(scores, mask[:, None]).mean(1)
        instance_logits = features.detach() @ self.probe[1:] + self.probe[0]
        return Output(self.head(tokens[:, 0]), instance_logits, attention, mask)

    def loss(self, output: Output, targets: Tensor) -> Tensor:
        """Train the probe alongside. It changes neither the other weights nor the loss's value."""
        probed = self.task.loss(pooled(output.attention, output.instance_logits), targets)
        return super().loss(output, targets) + (probed - probed.detach())


class NystromBlock(nn.Module):
    """Pre-norm residual attention through landmarks (Xiong et al. 2021), in memory linear in the bag."""

    def __init__(self, width: int, settings: TransMIL) -> None:
        super().__init__()
        self.heads, self.landmarks = settings.heads, settings.landmarks
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.along = nn.Conv2d(
            self.heads, self.heads, (TAPS, 1), padding=(TAPS // 2, 0), groups=self.heads, bias=False
        )
        self.out = nn.Linear(width, width)
        self.dropout = Dropout(settings.attention_dropout)

    def forward(self, tokens: Tensor, real: Tensor, wanted: int) -> tuple[Tensor, Tensor]:
        """Return the first `wanted` tokens, and the class token's exact attention scores, (B, heads, T)."""
        projected = self.project(self.norm(tokens) * real[:, :, None])
        queries, keys, values = self._by_head(projected)
        lengths, few = real.sum(1, keepdim=True), self.landmarks
        zeros = -lengths % self.landmarks
        # In a small bag every token is a landmark, and attention needs no approximation.
        mixed = _attend(queries[:, :, : min(wanted, few)], keys[:, :, :few], values[:, :, :few], real, zeros)
        if tokens.shape[1] > few:
            exact = pad(mixed, (0, 0, 0, wanted - mixed.shape[2]))
            mixed = exact.where(lengths[:, None, None] <= few, self._nystrom(projected, real, zeros, wanted))
        mixed = mixed + self.along(values[:, :, : wanted + TAPS // 2])[:, :, :wanted]
        scores = (queries[:, :, :1] @ keys.mT).squeeze(2) / queries.shape[-1] ** 0.5
        return tokens[:, :wanted] + self.dropout(self.out(mixed.transpose(1, 2).flatten(2))), scores

    def _nystrom(self, projected: Tensor, real: Tensor, zeros: Tensor, wanted: int) -> Tensor:
        """Attend through the means of runs of tokens. `zeros` zero tokens in front make the runs equal."""
        run = (real.sum(1, keepdim=True) + zeros) // self.landmarks
        landmark = (torch.arange(real.shape[1], device=real.device) + zeros) // run
        members = landmark[:, None] == torch.arange(self.landmarks, device=real.device)[:, None]
        mean_queries, mean_keys, _ = self._by_head((members / run[:, None]) @ projected)
        queries, keys, values = self._by_head(projected)
        summaries = _attend(mean_queries, keys, values, real, zeros)
        with torch.autocast(real.device.type, enabled=False):
            among = (mean_queries.float() @ mean_keys.float().mT / keys.shape[-1] ** 0.5).softmax(-1)
            summaries = (_pseudo_inverse(among) @ summaries.float()).to(keys.dtype)
        return scaled_dot_product_attention(queries[:, :, :wanted], mean_keys, summaries)

    def _by_head(self, projected: Tensor) -> tuple[Tensor, ...]:
        """Split into queries, keys and values, each (B, heads, T, D / heads)."""
        return torch.unflatten(projected, 2, (3, self.heads, -1)).transpose(1, 3).unbind(2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, real: Tensor, zeros: Tensor) -> Tensor:
    """Attend exactly. The zero tokens take part in the softmax, where one key stands for them all."""
    counts = torch.cat([zeros, real[:, : keys.shape[2]]], dim=1)[:, None, None]
    keys, values = pad(keys, (0, 0, 1, 0)), pad(values, (0, 0, 1, 0))
    return scaled_dot_product_attention(queries, keys, values, counts.float().log().to(keys.dtype))


def _pseudo_inverse(matrix: Tensor) -> Tensor:
    """Invert (B, heads, M, M) matrices whose rows sum to 1, by the paper's iteration."""
    identity = torch.eye(matrix.shape[-1], device=matrix.device)
    inverse = matrix.mT / matrix.sum(2, keepdim=True).amax((1, 3), keepdim=True)
    for _ in range(INVERSE_ROUNDS):
        near = matrix @ inverse
        inverse = inverse @ (13 * identity - near @ (15 * identity - near @ (7 * identity - near))) / 4
    return inverse


class Positions(nn.Module):
    """PPEG: lays the tokens on their square, in order, and adds three depthwise convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv2d(width, width, size, groups=width) for size in (7, 5, 3))

    def forward(self, tokens: Tensor, sides: Tensor) -> Tensor:
        side, cells = isqrt(tokens.shape[1]), torch.arange(tokens.shape[1], device=tokens.device)
        row, column = cells // side, cells % side
        inside = (row < sides) & (column < sides)
        grid = rows_at(tokens, (row * sides + column) * inside) * inside[:, :, None]
        # The three kernels add up to one, which takes a single pass.
        layers = list(enumerate(self.convolutions))
        kernel = torch.stack([pad(layer.get_parameter("weight"), [edge] * 4) for edge, layer in layers])
        bias = torch.stack([layer.get_parameter("bias") for _, layer in layers])
        image = torch.unflatten(grid.mT, 2, (side, side))
        added = conv2d(image, kernel.sum(0), bias.sum(0), padding=3, groups=len(bias[0])).flatten(2).mT
        return tokens + rows_at(added, (cells // sides * side + cells % sides) * (cells < sides * sides))


INFO = ModelInfo(
    title="TransMIL",
    method="Transformer-based multiple-instance learning (TransMIL; Shao et al., NeurIPS 2021) relates the "
    "instances by self-attention.",
)
MODEL = TransMIL
