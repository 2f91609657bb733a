"""The variants of DSMIRL that the ablation compares."""

from dataclasses import dataclass
from typing import get_args

from bagflow.mil.settings import Airs, Clustering

CLUSTER_COUNTS = (1, 2, 3, 4, 6, 8)
FINDS_ITS_OWN_COUNT = ("meanshift", "dbscan")
CLUSTERING_TITLES = {"kmeans": "k-means", "meanshift": "Mean shift", "dbscan": "DBSCAN"}


@dataclass(frozen=True)
class Comparison:
    """One table of the ablation."""

    reference: Airs
    """The variant that the others are tested against."""
    rows: dict[str, Airs]
    """By title. Each differs from the reference in one respect."""


def variant_name(airs: Airs) -> str:
    """Settings that give the same model have the same name."""
    method = [] if airs.clusters == 1 else [airs.clustering]
    count = [] if method and airs.clustering in FINDS_ITS_OWN_COUNT else [f"k{airs.clusters}"]
    return "-".join([airs.pooling, *method, *count]) + "-frozen" * (airs.features == "frozen")


def comparisons(airs: Airs, default_clusters: int) -> dict[str, Comparison]:
    clusters = default_clusters if airs.clusters == "auto" else airs.clusters
    full = _changed(airs, clusters=clusters, features="learned", pooling="dual")
    counted = _changed(full, clustering="spectral") if full.clustering in FINDS_ITS_OWN_COUNT else full
    modules = {
        "Baseline": _changed(full, pooling="label", clusters=1),
        "+ AIRS": _changed(full, pooling="label"),
        "+ AIRS + MIRL": full,
    }
    methods = {
        CLUSTERING_TITLES.get(name, name.capitalize()): _changed(full, clustering=name)
        for name in get_args(Clustering)
    }
    counts = {str(count): _changed(counted, clusters=count) for count in sorted({*CLUSTER_COUNTS, clusters})}
    return {
        "modules": Comparison(full, modules),
        "clustering": Comparison(full, methods),
        "clusters": Comparison(counted, counts),
        "features": Comparison(full, {"Learned": full, "Frozen": _changed(full, features="frozen")}),
    }


def variants(airs: Airs, default_clusters: int) -> dict[str, Airs]:
    tables = comparisons(airs, default_clusters).values()
    return {variant_name(row): row for table in tables for row in table.rows.values()}


def _changed(airs: Airs, **changes: object) -> Airs:
    return airs.model_copy(update=changes)
