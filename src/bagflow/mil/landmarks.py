"""What the clusterings share: a few instances that stand for a bag, so that no N x N matrix is needed."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bagflow.mil.network import rows_at

LANDMARKS = 128
TINY = 1e-30


@dataclass(frozen=True)
class Landmarks:
    """M instances, evenly spaced in distance from the bag's mean. In a small bag, all of them.

    Every distance is squared.
    """

    centred: Tensor
    """(B, N, D): the instances, less their mean."""
    chosen: Tensor
    """(B, M)"""
    used: Tensor
    """(B, M): false where a bag has run out of instances."""
    distances: Tensor
    """(B, N, M)"""
    among: Tensor
    """(B, M, M)"""
    floor: Tensor
    """(B, 1, 1): a distance below this may be only rounding noise."""

    def nth_neighbour(self, rank: Tensor) -> Tensor:
        """Return each landmark's distance to its neighbour of this rank, (B, 1). Rank 0 is itself."""
        ordered = self.among.masked_fill(~self.used[:, None], torch.inf).sort(2).values
        return ordered.take_along_dim(rank[:, :, None], 2).squeeze(2)


def landmarks_of(points: Tensor, mask: Tensor) -> Landmarks:
    sizes = mask.sum(1, keepdim=True)
    points = points - (mask / sizes)[:, None] @ points
    norms = torch.linalg.vector_norm(points, dim=-1).square()
    slots = torch.arange(min(LANDMARKS, mask.shape[1]), device=points.device)
    ranks = torch.where(sizes > len(slots), (2 * slots + 1) * sizes // (2 * len(slots)), slots)
    chosen = norms.masked_fill(~mask, torch.inf).argsort(dim=1, stable=True).gather(1, ranks)
    both_norms = norms[:, :, None] + norms.gather(1, chosen)[:, None]
    distances = both_norms.baddbmm_(points, rows_at(points, chosen).mT, alpha=-2).clamp_min_(0)
    floor = 1e-3 * (norms * mask).sum(1) / sizes[:, 0] + TINY
    return Landmarks(
        points, chosen, slots < sizes, distances, rows_at(distances, chosen), floor[:, None, None]
    )


def lloyd(points: Tensor, mask: Tensor, centres: Tensor, rounds: int, noise: Tensor | float) -> Tensor:
    """Run k-means from these (B, K, D) centres. `noise` is a squared distance too small to matter."""
    numbers = torch.arange(centres.shape[1], device=points.device)
    handicap = noise * numbers  # so that identical points share a cluster despite rounding
    for _ in range(rounds):
        offsets = centres.square().sum(-1) + handicap
        labels = torch.baddbmm(offsets[:, None], points, centres.mT, alpha=-2).argmin(-1)
        members = ((labels[:, None] == numbers[:, None]) & mask[:, None]).float()
        counts = members.sum(2, keepdim=True)
        centres = torch.where(counts > 0, members @ points / counts, centres)
    return labels
