"""Curves of held-out predictions: a panel for each class that is measured, and further repeats faintly."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bagflow.evaluation import curves
from bagflow.evaluation.bootstrap import classes_measured
from bagflow.render.style import model_title, panels, styled
from bagflow.tasks.classification import Classification

SIDE_INCHES = 3.7
FAINT = 0.25
GUIDE: dict[str, Any] = {"color": "0.75", "ls": "--", "lw": 1}


@styled
def roc_figure(predictions: pd.DataFrame, classes: Classification) -> Figure:
    figure, own = _class_panels(classes, "1 – specificity", "Sensitivity")
    points = curves.operating_points(predictions, classes)
    for axes in own.values():
        axes.plot([0, 1], [0, 1], **GUIDE)
    _draw(own, points, lambda rows: (1 - rows["specificity"], rows["sensitivity"]), "default", "lower right")
    return figure


@styled
def precision_recall_figure(predictions: pd.DataFrame, classes: Classification) -> Figure:
    figure, own = _class_panels(classes, "Recall (sensitivity)", "Precision")
    points = curves.operating_points(predictions, classes)
    for name, axes in own.items():
        axes.axhline((predictions["label"] == name).mean(), **GUIDE)
    _draw(
        own, points, lambda rows: (rows["sensitivity"], rows["precision"].bfill()), "steps-pre", "lower left"
    )
    return figure


@styled
def calibration_figure(predictions: pd.DataFrame, classes: Classification) -> Figure:
    """Of one model, since a few noisy points for each of several cannot be read."""
    model = model_title(predictions["model"].iloc[0])
    figure, own = _class_panels(classes, f"Probability given by {model}", "Share that has the label")
    for (name, repeat), bins in curves.calibration(predictions, classes).groupby(["class", "repeat"]):
        places = bins["probability"], bins["observed"]
        own[name].plot(*places, "o-", color="C0", ms=4, lw=1, alpha=FAINT if repeat else 1)
        for x, y, bags in zip(*places, bins["bags"], strict=True) if not repeat else ():
            offset, side = ((-6, 2), "right") if x > 0.5 else ((7, -2), "left")
            own[name].annotate(f"n={bags}", (x, y), offset, textcoords="offset points", ha=side, size=8)
    for name, axes in own.items():
        axes.plot([0, 1], [0, 1], label="Calibrated for this cohort", **GUIDE)
        prevalence, given = (predictions["label"] == name).mean(), np.linspace(0, 1, 101)
        if len(classes.names) == 2 and abs(prevalence - 0.5) > 0.02:
            expected = curves.at_prevalence(given, prevalence)
            axes.plot(given, expected, ":", color="0.4", label="Calibrated for equal classes")
            axes.legend(loc="upper left" if prevalence < 0.5 else "lower right")
    return figure


def _class_panels(classes: Classification, x_title: str, y_title: str) -> tuple[Figure, dict[str, Axes]]:
    names = classes_measured(classes)
    figure, found = panels(len(names), SIDE_INCHES, SIDE_INCHES)
    for name, axes in zip(names, found, strict=True):
        title = f"{name} against {'the rest' if len(classes.names) > 2 else _other(name, classes)}"
        axes.set(xlabel=x_title, ylabel=y_title, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), title=title)
    return figure, dict(zip(names, found, strict=True))


def _other(name: str, classes: Classification) -> str:
    return classes.names[1 - classes.names.index(name)]


def _draw(
    own: dict[str, Axes],
    points: pd.DataFrame,
    places: Callable[[pd.DataFrame], tuple[pd.Series, pd.Series]],
    joined: str,
    legend: Literal["lower left", "lower right"],
) -> None:
    """The first model is drawn on top, and alone shows its further repeats."""
    models = list(points["model"].unique())
    for (model, name, repeat), rows in points.groupby(["model", "class", "repeat"], sort=False):
        number = models.index(model)
        if not (number and repeat):
            own[name].plot(
                *places(rows),
                color=f"C{number}",
                drawstyle=joined,
                lw=1 if number or repeat else 2,
                alpha=FAINT if repeat else 1,
                zorder=2 if number else 3,
                label=None if repeat else model_title(model),
            )
    next(iter(own.values())).legend(loc=legend, labelspacing=0.25, fontsize=8)
