"""The figures of an ablation, with a panel for each `metric` of a table whose rows have a `title`."""

import pandas as pd
from matplotlib.figure import Figure

from bagflow.evaluation.metrics import METRICS
from bagflow.render.figures.intervals import forest, forest_inches
from bagflow.render.style import panels


def variants(table: pd.DataFrame) -> Figure:
    metrics = table.groupby("metric", sort=False)
    figure, found = panels(len(metrics), "", 3.4, forest_inches(table["title"].nunique()))
    for axes, (metric, rows) in zip(found, metrics, strict=True):
        forest(axes, list(rows["title"]), rows)
        axes.set_xlabel(METRICS[metric].title)
        axes.tick_params(labelleft=axes is found[0])
    return figure


def trend(table: pd.DataFrame, quantity: str) -> Figure:
    """Draw the metrics against the titles, which are whole numbers of this quantity."""
    metrics = table.groupby("metric", sort=False)
    figure, found = panels(len(metrics), "", 3.4, 2.7)
    for axes, (metric, rows) in zip(found, metrics, strict=True):
        places = rows["title"].astype(int)
        axes.fill_between(places, rows["ci_low"], rows["ci_high"], color="C0", alpha=0.15, lw=0)
        axes.plot(places, rows["value"], "o-", color="C0", ms=4)
        axes.set(xlabel=quantity, ylabel=METRICS[metric].title, xticks=places)
    return figure
