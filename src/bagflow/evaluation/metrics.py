"""What each metric is called and how to read it. A task's `metrics` are keys of METRICS."""

from dataclasses import dataclass
from math import inf

CONFIDENCE = 0.95
SIGNIFICANCE = 1 - CONFIDENCE


@dataclass(frozen=True)
class Metric:
    """The description of a metric. The `Scored` method of the same name computes it."""

    title: str
    higher_is_better: bool | None = True
    """None where the best value is `ideal`, with faults on both sides of it."""
    ideal: float = 1
    chance: float | None = None
    """What a model that knows nothing scores, if that is the same in every cohort."""
    baseline: str | None = None
    """Otherwise the metric, if any, that says what such a model scores in this cohort."""
    limits: tuple[float, float] = (0, 1)
    has_interval: bool = True


def _error(title: str, baseline: str | None = None, highest: float = inf) -> Metric:
    return Metric(title, higher_is_better=False, ideal=0, baseline=baseline, limits=(0, highest))


METRICS = {
    "auroc": Metric("AUROC", chance=0.5),
    "auprc": Metric("AUPRC"),
    "accuracy": Metric("Accuracy"),
    "balanced_accuracy": Metric("Balanced accuracy"),
    "f1": Metric("F1"),
    "sensitivity": Metric("Sensitivity"),
    "specificity": Metric("Specificity"),
    "ppv": Metric("PPV"),
    "npv": Metric("NPV"),
    "brier": _error("Brier score", "brier_baseline", 1),
    # Noise only ever adds to the calibration error, so its draws do not surround the truth.
    "calibration_error": Metric("Calibration error", higher_is_better=False, ideal=0, has_interval=False),
    "calibration_slope": Metric("Calibration slope", None, limits=(-inf, inf)),
    "calibration_intercept": Metric("Calibration intercept", None, ideal=0, limits=(-inf, inf)),
    "observed_expected": Metric("Observed / expected", None, limits=(0, inf)),
    "kappa": Metric("Quadratic kappa", chance=0, limits=(-1, 1)),
    "spearman": Metric("Spearman correlation", chance=0, limits=(-1, 1)),
    "mae": _error("Mean absolute error", "mae_baseline"),
    "rmse": _error("Root mean squared error", "rmse_baseline"),
    "r2": Metric("R²", chance=0, limits=(-inf, 1)),
    "mae_baseline": _error("Mean absolute error of the training mean"),
    "rmse_baseline": _error("Root mean squared error of the training mean"),
    "c_index": Metric("C-index", chance=0.5),
    "uno_c": Metric("Uno's C", chance=0.5),
    "brier_baseline": _error("Brier score of Kaplan-Meier alone", highest=1),
    # These judge instances, not bags: see localisation.py.
    "tile_auroc": Metric("Tile AUROC", chance=0.5, has_interval=False),
    "share_kept": Metric("Share of tiles kept", has_interval=False),
    "representative_precision": Metric("Precision of representatives", has_interval=False),
    "representative_recall": Metric("Recall of representatives", has_interval=False),
    "representative_enrichment": Metric(
        "Enrichment of representatives", ideal=inf, chance=1, limits=(0, inf), has_interval=False
    ),
}
