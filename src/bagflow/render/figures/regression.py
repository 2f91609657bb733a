"""The figure of a measurement."""

from bagflow.evaluation.metrics import METRICS
from bagflow.mil.catalogue import MODELS
from bagflow.render.results import Results
from bagflow.render.style import GUIDE, Drawn, panels
from bagflow.render.wording import estimate


def scatter(results: Results) -> Drawn:
    """Draw the leading model's first repeat, on axes of one scale."""
    rows, estimates = results.tested, results.estimates()
    figure, (axes,) = panels(1, f"{MODELS.title(results.lead)}, {results.size}", 4.8, 5.2)
    measured, predicted = rows["label"].astype(float), rows["predicted"].astype(float)
    ends = [min(measured.min(), predicted.min()), max(measured.max(), predicted.max())]
    axes.plot(ends, ends, **GUIDE)
    axes.scatter(measured, predicted, s=14, alpha=0.6, lw=0)
    lines = (f"{METRICS[name].title} {estimate(estimates[name])}" for name in results.key_metrics)
    axes.set_title("\n".join(lines), loc="left", size=8)
    name = results.target or "value"
    axes.set(xlabel=f"Measured {name}", ylabel=f"Predicted {name}")
    return figure, results.measured[["model", "repeat", "bag_id", "label", "predicted"]]
