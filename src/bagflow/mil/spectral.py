"""Spectral clustering (Ng, Jordan and Weiss 2001) in time and memory linear in the bag."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from bagflow.mil.landmarks import TINY, Landmarks, lloyd
from bagflow.mil.network import rows_at

POWER_ROUNDS = 4
LLOYD_ROUNDS = 8


def spectral(marks: Landmarks, mask: Tensor, clusters: int) -> Tensor:
    """Cluster a graph that joins instances to landmarks, with affinity exp(-d² / median d²)."""
    points = _embedding(_affinity(marks, mask), clusters)
    return lloyd(points, mask, _farthest_first(points, mask, clusters), LLOYD_ROUNDS, noise=1e-4)


def _affinity(marks: Landmarks, mask: Tensor) -> Tensor:
    """Turn the distances into (B, N, M) affinities in place, with zero at padding."""
    pairs = (marks.used[:, :, None] & marks.used[:, None]).triu(1)
    median = marks.among.masked_fill(~pairs, torch.nan).flatten(1).nanmedian(1).values
    scale = torch.fmax(median[:, None, None], marks.floor)
    return marks.distances.div_(-scale).clamp_min_(-30).exp_().mul_(mask[:, :, None] & marks.used[:, None])


def _embedding(affinity: Tensor, dimensions: int) -> Tensor:
    """Return the normalised graph's leading eigenvectors, (B, N, dimensions), with rows of unit length."""
    instance_degree = affinity.sum(2, keepdim=True).sqrt()
    landmark_degree = affinity.sum(1, keepdim=True).sqrt()
    normalised = affinity / (instance_degree + TINY) / (landmark_degree + TINY)
    # The first eigenvector is known. Taking it out keeps the others, which are small, above rounding.
    first = normalize(instance_degree, dim=1)
    normalised.baddbmm_(first, normalize(landmark_degree, dim=2), alpha=-1)

    # Orthogonal iteration, since `eigh` would make the host wait for the GPU.
    power = (normalised.mT @ normalised).double()
    power = torch.linalg.matrix_power(power / (power.abs().amax((1, 2), keepdim=True) + TINY), 4)
    steps = torch.arange(1, max(power.shape[1], dimensions) + 1, device=power.device, dtype=power.dtype)
    basis = torch.outer(steps[: power.shape[1]].square(), steps[: dimensions - 1]).cos()
    for _ in range(POWER_ROUNDS):
        basis = torch.linalg.qr(power @ basis).Q
    others = normalize(normalised @ basis.float(), dim=1, eps=1e-3)
    return normalize(torch.cat([first, others], dim=2), dim=2, eps=TINY)


def _farthest_first(points: Tensor, mask: Tensor, count: int) -> Tensor:
    mean = (mask / mask.sum(1, keepdim=True))[:, None] @ points
    gaps = (points - mean).square().sum(-1)
    seeds = []
    for number in range(count):
        seeds.append(rows_at(points, gaps.masked_fill(~mask, -1).argmax(1, keepdim=True)))
        to_seed = (points - seeds[-1]).square().sum(-1)
        gaps = torch.minimum(gaps, to_seed) if number else to_seed
    return torch.cat(seeds, dim=1)
