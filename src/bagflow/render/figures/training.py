"""The losses of a study's networks as they trained."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from bagflow.mil.catalogue import MODELS
from bagflow.mil.io import training_curves
from bagflow.render.results import Results
from bagflow.render.style import Drawn, panels

LINES = (("train_loss", "0.6", "Training"), ("val_loss", "C0", "Inner fold, held out"))


def losses(results: Results) -> Drawn | None:
    """Give each network a panel. One that is also a part of a combined model is drawn once."""
    folders = map(results.paths.model, results.models if results.trained_here else ())
    table = pd.DataFrame(row for folder in folders for row in training_curves(folder))
    if table.empty:
        return None
    table = table.drop_duplicates(["model", "repeat", "fold", "epoch"])
    models = table.groupby("model", sort=False)
    figure, found = panels(len(models), "", 3.6, 2.7)
    for axes, (model, rows) in zip(found, models, strict=True):
        for column, colour, label in LINES:
            folds = rows.pivot(index="epoch", columns=["repeat", "fold"], values=column)
            axes.plot(folds.index, folds.to_numpy(float), color=colour, lw=1)[0].set_label(label)
        kept = rows[rows["kept"]]
        axes.plot(kept["epoch"], kept["val_loss"], "o", color="C1", ms=4, label="Epoch kept")
        axes.set(title=MODELS.title(model), xlabel="Epoch", ylabel="Loss", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    figure.legend(*found[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure, table
