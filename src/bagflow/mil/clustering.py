"""Clustering of padded bags on their own device: (B, N, D) and a (B, N) mask to (B, N) cluster numbers.

The result depends on neither padding nor the order of instances, and draws no random numbers.
A method that finds its own number of clusters finds no more than there are landmarks, so a byte holds it.
"""

from collections.abc import Callable

import torch
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform
from torch import Tensor

from bagflow.mil.landmarks import LANDMARKS, Landmarks, landmarks_of, lloyd
from bagflow.mil.network import rows_at
from bagflow.mil.spectral import spectral
from bagflow.utils.devices import to_device

KMEANS_ROUNDS = 10
SHIFT_ROUNDS = 15
SUPPRESSION_ROUNDS = 8
BANDWIDTH_QUANTILE = 0.3
CORE_NEIGHBOURS = 5
CORE_SHARE = 0.9


def kmeans(marks: Landmarks, mask: Tensor, clusters: int) -> Tensor:
    """Run Lloyd's algorithm on every instance, from the landmarks that each lower the cost most."""
    nearest, seeds = torch.full_like(marks.distances[:, :, :1], torch.inf), []
    for _ in range(clusters):
        with_each = torch.minimum(nearest, marks.distances)
        cost = (mask.float()[:, None] @ with_each).squeeze(1)
        seeds.append(cost.masked_fill(~marks.used, torch.inf).argmin(1, keepdim=True))
        nearest = with_each.take_along_dim(seeds[-1][:, None], 2)
    centres = rows_at(marks.centred, marks.chosen.gather(1, torch.cat(seeds, dim=1)))
    return lloyd(marks.centred, mask, centres, KMEANS_ROUNDS, noise=marks.floor[:, 0] / 100)


def meanshift(marks: Landmarks, mask: Tensor, clusters: int) -> Tensor:
    """Shift the landmarks to their modes under a flat kernel. Each instance joins the nearest mode."""
    used, among = marks.used, marks.among
    count = used.sum(1, keepdim=True)
    reach = marks.nth_neighbour(((BANDWIDTH_QUANTILE * count).long() - 1).clamp_min(0)).sqrt()
    bandwidth = torch.maximum(((reach * used).sum(1, keepdim=True) / count).square()[:, None], marks.floor)

    # A mode is a weighted mean of landmarks, so its distances follow from theirs, whatever D is.
    to_mode = among
    for _ in range(SHIFT_ROUNDS):
        inside = ((to_mode <= bandwidth) & used[:, None]).float()
        support = inside.sum(2)
        weights = inside / support.clamp_min(1)[:, :, None]
        to_members = weights @ among
        spread = (weights * to_members).sum(2, keepdim=True) / 2
        to_mode = to_members - spread

    # Of two modes within one bandwidth, the better supported is kept.
    strength = support - torch.arange(used.shape[1], device=used.device) / LANDMARKS
    beaten_by = (to_mode @ weights.mT - spread.mT <= bandwidth) & (strength[:, None] > strength[:, :, None])
    kept = used
    for _ in range(SUPPRESSION_ROUNDS):
        kept = used & ~(beaten_by & kept[:, None]).any(2)
    offsets = (-spread.mT).masked_fill(~kept[:, None], torch.inf)
    return (kept.cumsum(1) - 1).gather(1, torch.baddbmm(offsets, marks.distances, weights.mT).argmin(2))


def dbscan(marks: Landmarks, mask: Tensor, clusters: int) -> Tensor:
    """Run DBSCAN at the radius where CORE_SHARE of the landmarks are core points. All noise is cluster 0."""
    used = marks.used
    last = used.sum(1, keepdim=True) - 1
    reach = marks.nth_neighbour(last.clamp_max(CORE_NEIGHBOURS - 1)).masked_fill(~used, torch.inf)
    radius = reach.sort(1).values.gather(1, (CORE_SHARE * last).long())[:, None]
    radius = torch.maximum(radius * 1.0001, marks.floor)  # a distance differs by rounding from its mirror
    core = reach <= radius[:, 0]

    linked = ((marks.among <= radius) & core[:, None] & core[:, :, None]).float()
    for _ in range((used.shape[1] - 1).bit_length()):
        linked = (linked @ linked).clamp_max_(1)
    first = linked.argmax(2)
    leads = core & (first == torch.arange(used.shape[1], device=used.device))
    gap, nearest = marks.distances.masked_fill_(~core[:, None], torch.inf).min(2)
    return leads.cumsum(1).gather(1, first).gather(1, nearest) * (gap <= radius[:, 0])


def hierarchical(marks: Landmarks, mask: Tensor, clusters: int) -> Tensor:
    """Merge the landmarks by Ward's linkage. Each instance follows its nearest one.

    The merges are sequential, so they run on the host, which has to wait for the device.
    """
    among = marks.among.masked_fill(marks.among <= marks.floor, 0).sqrt().cpu().numpy()
    labels = torch.zeros(marks.used.shape, dtype=torch.long)
    for bag, count in enumerate(marks.used.sum(1).tolist()):
        if count > 1:
            tree = ward(squareform(among[bag, :count, :count], checks=False))
            labels[bag, :count] = torch.from_numpy(fcluster(tree, clusters, "maxclust") - 1)
    nearest = marks.distances.masked_fill_(~marks.used[:, None], torch.inf).argmin(2)
    return to_device(labels, mask.device).gather(1, nearest)


METHODS: dict[str, Callable[[Landmarks, Tensor, int], Tensor]] = {
    method.__name__: method for method in (spectral, kmeans, meanshift, dbscan, hierarchical)
}


@torch.no_grad()
def cluster(points: Tensor, mask: Tensor, clusters: int, method: str = "spectral") -> Tensor:
    """Number each instance's cluster. With `clusters` 1, every method leaves the bag whole."""
    if clusters == 1:
        return torch.zeros_like(mask, dtype=torch.long)
    with torch.autocast(points.device.type, enabled=False):
        return METHODS[method](landmarks_of(points.float(), mask), mask, clusters)
