"""Our accuracies beside the published ones and beside chance."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

PROTOCOLS = {
    "held_out": ("Held out", "#0b5cad"),
    "test_selected": ("Test-selected (optimistic)", "#c8550a"),
}


def draw(accuracy: pd.DataFrame, path: Path) -> None:
    """Draw a row of panels for each protocol, and a column for each dataset."""
    datasets, methods = accuracy["dataset"].unique(), accuracy["method"].unique()
    size_inches = (max(6.5, 2 + 2.4 * len(datasets)), 2.2 + 0.42 * len(methods))
    figure = Figure(figsize=size_inches, layout="constrained")
    bands = figure.subfigures(2, squeeze=False).flat
    for band, (protocol, (title, colour)) in zip(bands, PROTOCOLS.items(), strict=True):
        band.suptitle(title, color=colour, fontweight="bold")
        panels = band.subplots(1, len(datasets), sharey=True, squeeze=False)[0]
        for panel, dataset in zip(panels, datasets, strict=True):
            rows = accuracy[(accuracy["dataset"] == dataset) & (accuracy["protocol"] == protocol)]
            for labels, ink, legend in (
                ("shuffled", "0.65", "shuffled labels"),
                ("real", colour, "ours ± SD"),
            ):
                points = rows[rows["labels"] == labels]
                mean, deviation = 100 * points["mean"], 100 * points["std"].fillna(0)
                panel.errorbar(mean, points["method"], xerr=deviation, fmt="o", ms=4, color=ink, label=legend)
            panel.plot(100 * points["published"], points["method"], "kD", ms=5, mfc="none", label="published")
            panel.set_title(dataset, fontsize=10, parse_math=False)
            lowest = min(35, 100 * accuracy["mean"].min() - 3)
            panel.set(xlim=(lowest, 101), ylim=(len(methods) - 0.4, -0.6), xlabel="Accuracy (%)")
            panel.grid(color="0.92")
            panel.spines[["top", "right"]].set_visible(False)
        band.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
        )
    figure.savefig(path, dpi=130)
