"""Figures with a panel for each model."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bagflow.render.style import model_title, panels, styled
from bagflow.tasks.classification import Classification


@styled
def confusion_figure(confusion: pd.DataFrame, classes: Classification) -> Figure:
    """Of the first repeat, so that each bag counts once. Shaded by the share of its row."""
    size, models = len(classes.names), confusion[confusion["repeat"] == 0].groupby("model", sort=False)
    side_inches = 1.1 + 0.4 * size + 0.05 * max(map(len, classes.names))
    figure, found = panels(len(models), side_inches + 0.4, side_inches)
    for axes, (model, rows) in zip(found, models, strict=True):
        counts = rows["bags"].to_numpy().reshape(size, size)
        shares = counts / counts.sum(1, keepdims=True).clip(min=1)
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=ink)
        crowded = size * max(map(len, classes.names)) > 18
        axes.set_xticks(np.arange(size) + 0.5, classes.names, rotation=90 * crowded)
        axes.set_yticks(np.arange(size) + 0.5, classes.names)
        axes.set(title=model_title(model), xlabel="Predicted", ylabel="Label", ylim=(size, 0))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


@styled
def training_figure(curves: pd.DataFrame) -> Figure:
    """From `model, repeat, fold, epoch, train_loss, val_loss, kept`."""
    models = curves.groupby("model", sort=False)
    figure, found = panels(len(models), *((2.9, 2.4) if len(models) > 2 else (4.6, 3)))
    for axes, (model, rows) in zip(found, models, strict=True):
        for column, colour, label in (("train_loss", "0.6", "Training"), ("val_loss", "C0", "Validation")):
            folds = rows.pivot(index="epoch", columns=["repeat", "fold"], values=column)
            axes.plot(folds.index, folds.to_numpy(), color=colour, lw=1)[0].set_label(label)
        kept = rows[rows["kept"]]
        axes.plot(kept["epoch"], kept["val_loss"], "o", color="C3", ms=4, label="Epoch kept")
        axes.set(title=model_title(model), xlabel="Epoch", ylabel="Loss", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    figure.legend(*found[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
