"""Figures of values with their intervals, from tables that have `value, ci_low, ci_high`."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bagflow.evaluation.comparison import beside_metrics
from bagflow.evaluation.metrics import METRICS
from bagflow.mil.catalogue import MODELS
from bagflow.render.results import Results
from bagflow.render.style import GUIDE, Drawn, panels
from bagflow.render.wording import estimate

MAX_LABEL = 48
WIDTH_INCHES = 7.5


def comparison(results: Results) -> Drawn:
    pooled = _leading_metric(results, results.tables["metrics"])
    figure, axes = metric_forest(results.size, list(map(MODELS.title, pooled["model"])), pooled)
    folds = _leading_metric(results, results.tables["metrics_by_fold"])
    if len(folds) > len(pooled):
        axes.plot(folds["value"], folds["model"].map(results.models.index) + 0.3, "|", color="0.5", ms=5)
        axes.set_xlabel(f"{axes.get_xlabel()}; ticks are single folds")
    differences = beside_metrics(results.tables["comparisons"].drop(columns="metric"))
    return figure, pooled.merge(differences, how="left", on="model")


def cohorts(results: Results) -> Drawn | None:
    parts = {
        name: _leading_metric(results, cohort.tables["metrics"]).assign(bags=len(cohort.tested))
        for name, cohort in results.cohorts.items()
        if len(cohort.tested)
    }
    if len(parts) < 2:
        return None
    table = pd.concat(parts, names=["cohort"]).reset_index("cohort")
    table = table.sort_values("model", key=lambda models: models.map(results.models.index), kind="stable")
    labels = [f"{MODELS.title(row.model)}: {row.cohort}, n = {row.bags:,}" for row in table.itertuples()]
    colours = [f"C{list(parts).index(name)}" for name in table["cohort"]]
    return metric_forest("Internal and external validation", labels, table, colours)[0], table


def subgroups(results: Results) -> Drawn | None:
    if not len(table := results.table("metrics_by_subgroup")):
        return None
    rows = _leading_metric(results, table)
    labels = [f"{_short(f'{row.subgroup}: {row.level}')}, n = {row.bags:,}" for row in rows.itertuples()]
    return _within_groups(results, labels, rows), results.tables["metrics_by_subgroup"]


def sites(results: Results) -> Drawn | None:
    """Draw the sites in which the metric is defined, the largest first."""
    table = results.table("metrics_by_site")
    if not len(table) or table["site"].nunique() < 2:
        return None
    rows = _leading_metric(results, table).dropna(subset="value").sort_values("bags", ascending=False)
    labels = [f"{_short(row.site)}, n = {row.bags:,}" for row in rows.itertuples()]
    return (_within_groups(results, labels, rows), results.tables["metrics_by_site"]) if labels else None


def metric_forest(
    title: str, labels: Sequence[str], table: pd.DataFrame, colours: Sequence[str] | str = "C0"
) -> tuple[Figure, Axes]:
    """Draw one metric with a line for each row, and mark the level of chance."""
    figure, (axes,) = panels(1, title, WIDTH_INCHES, forest_inches(len(labels)))
    metric = METRICS[table["metric"].iloc[0]]
    forest(axes, labels, table, map(estimate, table.to_dict("records")), colours)
    if metric.chance is not None:
        axes.axvline(metric.chance, **GUIDE)
    axes.set_xlabel(f"{metric.title} (95% CI)")
    return figure, axes


def forest(
    axes: Axes,
    labels: Sequence[str],
    table: pd.DataFrame,
    figures: Iterable[str] = (),
    colours: Sequence[str] | str = "C0",
) -> None:
    """Draw a line for each row, with its label on the left and its figures on the right."""
    rows = np.arange(len(labels))
    axes.hlines(rows, table["ci_low"], table["ci_high"], colors=colours)
    axes.scatter(table["value"], rows, s=24, c=colours, zorder=3)
    axes.set_yticks(rows, labels)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="0.93")
    axes.set_axisbelow(True)
    for row, text in enumerate(figures):
        axes.text(1.02, row, text, va="center", transform=axes.get_yaxis_transform())


def forest_inches(rows: int) -> float:
    return 0.9 + 0.27 * rows


def _within_groups(results: Results, labels: Sequence[str], rows: pd.DataFrame) -> Figure:
    overall = results.estimates()[results.metric]
    table = pd.concat([pd.DataFrame([overall]), rows])
    colours = ["black", *("0.65" if few else "C0" for few in rows.get("few", [False] * len(rows)))]
    title = f"{MODELS.title(results.lead)}, {results.size}"
    return metric_forest(title, ["All", *labels], table, colours)[0]


def _leading_metric(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    return table[table["metric"] == results.metric]


def _short(label: str) -> str:
    return label if len(label) <= MAX_LABEL else f"{label[: MAX_LABEL - 1]}…"
