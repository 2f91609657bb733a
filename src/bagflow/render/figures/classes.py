"""The figures of classes and grades. Most have a panel for each class that is measured."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from bagflow.evaluation import curves
from bagflow.evaluation.classes import classes_measured
from bagflow.evaluation.metrics import METRICS
from bagflow.mil.catalogue import MODELS
from bagflow.render.results import Results, by_metric
from bagflow.render.style import GUIDE, Drawn, panels
from bagflow.render.wording import Row, estimate
from bagflow.utils.wording import plural

FAINT = 0.25
UNIT = (-0.03, 1.03)


def roc(results: Results) -> Drawn | None:
    if results.tested["label"].nunique() < 2:
        return None
    figure, by_class = _class_panels(results, "1 – specificity", "Sensitivity")
    points = curves.operating_points(results.measured, results.task)
    for name, axes in by_class.items():
        axes.plot([0, 1], [0, 1], **GUIDE)
        for rows, style in _curves(results, points, name, "auroc"):
            axes.plot(1 - rows["specificity"], rows["sensitivity"], **style)
        _legend(axes, "AUROC (95% CI)", "lower right")
    return figure, points.drop(columns="precision")


def precision_recall(results: Results) -> Drawn | None:
    if results.tested["label"].nunique() < 2:
        return None
    figure, by_class = _class_panels(results, "Recall (sensitivity)", "Precision (PPV)")
    points = curves.operating_points(results.measured, results.task)
    for name, axes in by_class.items():
        prevalence = (results.tested["label"] == name).mean()
        axes.axhline(prevalence, **GUIDE)
        for rows, style in _curves(results, points, name, "auprc"):
            axes.plot(rows["sensitivity"], rows["precision"].bfill(), drawstyle="steps-pre", **style)
        _legend(axes, "AUPRC (95% CI)", "best")
    return figure, points.drop(columns="specificity")


def calibration(results: Results) -> Drawn:
    """Draw the leading model's first repeat alone, since more noisy points could not be read."""
    figure, by_class = _class_panels(
        results, f"Probability from {MODELS.title(results.lead)}", "Observed share"
    )
    table = curves.calibration(results.measured, results.task)
    found = table["observed"] * table["bags"]
    for end, quantile in (("ci_low", 0.025), ("ci_high", 0.975)):  # Jeffreys' interval
        table[end] = betaincinv(found + 0.5, table["bags"] - found + 0.5, quantile)
    for name, axes in by_class.items():
        bins = table[(table["model"] == results.lead) & (table["repeat"] == 0) & (table["class"] == name)]
        axes.plot([0, 1], [0, 1], **GUIDE)
        ends = np.minimum(bins["ci_low"], bins["observed"]), np.maximum(bins["ci_high"], bins["observed"])
        axes.vlines(bins["probability"], *ends, color="C0", lw=1, alpha=0.5)
        slope = estimate(_of_class(results, results.lead, name)["calibration_slope"])
        axes.plot(bins["probability"], bins["observed"], "o-", color="C0", ms=4, lw=1, label=slope)
        _legend(axes, "Slope (95% CI)", "best")
    return figure, table


def net_benefit(results: Results) -> Drawn | None:
    table = results.tables["net_benefit"]
    if results.tested["label"].nunique() < 2:
        return None
    figure, by_class = _class_panels(results, "Risk from which one would act", "Net benefit")
    for name, axes in by_class.items():
        for number, model in enumerate(results.models):
            rows = table[(table["model"] == model) & (table["class"] == name)]
            axes.plot(rows["threshold"], rows["net_benefit"], label=MODELS.title(model), **_style(number))
        axes.plot(rows["threshold"], rows["treat_all"], label="Act on everyone", **GUIDE)
        axes.axhline(0, color="0.65", lw=1, label="Act on no one")
        highest = (results.tested["label"] == name).mean()
        axes.set_ylim(-0.15 * highest, 1.1 * highest)
        _legend(axes, None, "best")
    return figure, table


def confusion(results: Results) -> Drawn:
    """Draw the leading model's first repeat, so that each case counts once."""
    names, table = results.task.classes, curves.confusion(results.measured, results.task)
    rows = table[(table["model"] == results.lead) & (table["repeat"] == 0)]
    size, longest = len(names), max(map(len, names))
    side_inches = max(1.4 + 0.4 * size + 0.06 * longest, 3.4)
    headline = f"{METRICS[results.metric].title} {estimate(results.estimates()[results.metric])}"
    title = f"{MODELS.title(results.lead)}, {len(results.tested):,} {plural(results.nouns.case)}\n{headline}"
    figure, (axes,) = panels(1, title, side_inches + 0.2, side_inches)
    counts = rows["bags"].to_numpy().reshape(size, size)
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=ink)
    axes.set_xticks(np.arange(size) + 0.5, names, rotation=90 * (size * longest > 28))
    axes.set_yticks(np.arange(size) + 0.5, names)
    axes.set(xlabel="Predicted", ylabel="Outcome", ylim=(size, 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure, table


def _class_panels(results: Results, x_title: str, y_title: str) -> tuple[Figure, dict[str, Axes]]:
    """Give each measured class a panel. Two classes mirror each other, and so share the last one's."""
    classes = results.task.classes
    names = classes if len(classes) > 2 else classes_measured(results.task)[-1:]
    figure, found = panels(len(names), results.size)
    for name, axes in zip(names, found, strict=True):
        axes.set(xlabel=x_title, ylabel=y_title, xlim=UNIT, ylim=UNIT)
        axes.set_title(f"{name} against {'the rest' if len(classes) > 2 else classes[classes[0] == name]}")
    return figure, dict(zip(names, found, strict=True))


def _of_class(results: Results, model: str, name: str) -> dict[str, Row]:
    table = results.table("metrics_by_class", model)
    return by_metric(table[table["class"] == name]) if len(table) else results.estimates(model)


def _curves(
    results: Results, points: pd.DataFrame, name: str, metric: str
) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Yield each curve and its style. The leading model lies on top, and alone shows its further repeats."""
    for (model, repeat), rows in points[points["class"] == name].groupby(["model", "repeat"], sort=False):
        number = results.models.index(model)
        if not repeat:
            label = f"{MODELS.title(model)} {estimate(_of_class(results, model, name)[metric])}"
            yield rows, _style(number) | {"label": label}
        elif not number:
            yield rows, _style(number) | {"alpha": FAINT, "lw": 1}


def _style(model_number: int) -> dict[str, Any]:
    return {"color": f"C{model_number}"} | ({"lw": 1} if model_number else {"lw": 2, "zorder": 3})


def _legend(axes: Axes, title: str | None, place: Any) -> None:
    axes.legend(title=title, loc=place, alignment="left", handlelength=1.4, frameon=True, edgecolor="none")
