"""What the figures have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Drawn = tuple[Figure, pd.DataFrame]
"""A figure, and the table behind it."""

PANELS_IN_A_ROW = 3
SIDE_INCHES = 3.9
GUIDE: dict[str, Any] = {"color": "0.65", "ls": "--", "lw": 1}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b", "#7f7f7f")
"""Most are Okabe and Ito's, which colour-blind readers can tell apart."""


@contextmanager
def figure_style() -> Iterator[None]:
    """Apply the style while figures are drawn and saved. Text stays editable, and is never read as TeX."""
    with rc_context(
        {
            "text.parse_math": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "bagflow",
            "pdf.fonttype": 42,
            "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 9,
            "figure.titlesize": 9,
            "font.size": 9,
            "legend.fontsize": 7.5,
            "legend.title_fontsize": 7.5,
            "legend.frameon": False,
            "legend.labelspacing": 0.25,
        }
    ):
        yield


def panels(
    count: int, title: str, width_inches: float = SIDE_INCHES, height_inches: float = SIDE_INCHES
) -> tuple[Figure, list[Axes]]:
    """Start a figure of `count` panels, each of that size, in rows of about equal length."""
    rows = ceil(count / PANELS_IN_A_ROW)
    columns = ceil(count / rows)
    figure = Figure((width_inches * columns, height_inches * rows), layout="constrained")
    figure.suptitle(title, wrap=True)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
