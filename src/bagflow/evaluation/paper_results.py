"""Camelyon16 in Zhang et al., "Dual Space Multiple Instance Representative Learning", BMVC 2022."""

METRICS = ("accuracy", "auroc", "f1")

Figures = tuple[tuple[float, float], ...]
"""The mean and the standard deviation of each of METRICS."""

_MEAN_POOLING = ((0.859, 0.03), (0.917, 0.03), (0.836, 0.03))
_DSMIRL = ((0.889, 0.01), (0.953, 0.01), (0.866, 0.02))

CAMELYON16: dict[str, Figures] = {
    # Table 2, by model
    "max": ((0.864, 0.02), (0.920, 0.03), (0.821, 0.03)),
    "mean": _MEAN_POOLING,
    "attmil": ((0.862, 0.02), (0.937, 0.01), (0.839, 0.01)),
    "dsmil": ((0.862, 0.02), (0.930, 0.01), (0.839, 0.02)),
    "clam_sb": ((0.869, 0.03), (0.936, 0.02), (0.819, 0.04)),
    "clam_mb": ((0.852, 0.04), (0.934, 0.01), (0.807, 0.06)),
    "transmil": ((0.857, 0.03), (0.945, 0.02), (0.800, 0.06)),
    "dsmirl": _DSMIRL,
    # Tables 3 and 4, by the ablation's name for the variant
    "label-k1": _MEAN_POOLING,
    "label-spectral-k4": ((0.880, 0.02), (0.946, 0.01), (0.849, 0.02)),
    "dual-spectral-k4": _DSMIRL,
    "dual-kmeans-k4": ((0.894, 0.02), (0.947, 0.01), (0.865, 0.02)),
    "dual-meanshift": ((0.879, 0.02), (0.948, 0.01), (0.862, 0.02)),
    "dual-dbscan": ((0.882, 0.02), (0.949, 0.01), (0.857, 0.02)),
    "dual-hierarchical-k4": ((0.889, 0.01), (0.950, 0.01), (0.869, 0.02)),
}


def paper_results(data_set: str | None) -> dict[tuple[str, str], tuple[float, float]]:
    """Look up the paper's figures by model and metric, for the config's `paper`."""
    if data_set is None:
        return {}
    return {
        (model, metric): figure
        for model, figures in CAMELYON16.items()
        for metric, figure in zip(METRICS, figures, strict=True)
    }
