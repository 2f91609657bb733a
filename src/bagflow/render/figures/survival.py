"""The figures of survival, for the leading model."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from bagflow.evaluation.kaplan_meier import at_risk
from bagflow.evaluation.metrics import METRICS
from bagflow.mil.catalogue import MODELS
from bagflow.render.figures.intervals import forest, forest_inches
from bagflow.render.results import Results
from bagflow.render.style import GUIDE, Drawn, panels
from bagflow.render.wording import Row, estimate, hazard_ratio, p_value
from bagflow.tasks import Survival

GROUPS = {"low": ("Low risk", "C0"), "high": ("High risk", "C1")}
SCORES = {"risk": "Risk score, per SD", "risk_group": "High against low risk"}


def kaplan_meier(results: Results) -> Drawn:
    curves, test = results.table("kaplan_meier"), results.table("log_rank").iloc[0]
    figure, (axes,) = panels(1, f"{MODELS.title(results.lead)}, {results.size}", 6, 5)
    which = f" ({results.target})" if results.target else ""
    last = curves["time"].max()
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, last))
    ticks = ticks[(ticks >= 0) & (ticks <= last)]
    below: dict[str, Any] = {
        "xycoords": axes.get_xaxis_transform(),
        "textcoords": "offset points",
        "annotation_clip": False,
    }
    axes.annotate("At risk", (0, 0), (-22, -36), ha="right", weight="bold", **below)
    for line, (group, (title, colour)) in enumerate(GROUPS.items()):
        if not len(curve := curves[curves["risk_group"] == group]):
            continue
        label = f"{title}: {curve['at_risk'].iloc[0]:,} patients, {curve['events'].sum():,} events"
        axes.step(curve["time"], curve["survival"], where="post", color=colour, label=label)
        band = curve["ci_low"].fillna(0), curve["ci_high"].ffill()
        axes.fill_between(curve["time"], *band, step="post", color=colour, alpha=0.15, lw=0)
        censored = curve[curve["censored"] > 0]
        axes.plot(censored["time"], censored["survival"], "|", color=colour, ms=5, mew=0.6)
        axes.annotate(title, (0, 0), (-22, -49 - 13 * line), ha="right", color=colour, **below)
        for time, count in zip(ticks, at_risk(curve, ticks), strict=True):
            axes.annotate(f"{count:,}", (time, 0), (0, -49 - 13 * line), ha="center", color=colour, **below)
    ratio = results.table("hazard_ratios").query("score == 'risk_group' and not adjusted").iloc[0]
    lines = (
        f"{METRICS[results.metric].title} {estimate(results.estimates()[results.metric], prefix='95% CI ')}",
        f"Hazard ratio {hazard_ratio(ratio)}, log-rank {p_value(test['p_corrected'], 'p')}",
    )
    axes.set_title("\n".join(lines), loc="left", size=8)
    axes.set(xlabel=f"Time ({_task(results).unit})", ylabel=f"Share without an event{which}", xticks=ticks)
    axes.set(xlim=(0, 1.02 * last), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure, results.tables["kaplan_meier"]


def calibration(results: Results) -> Drawn:
    groups, task, estimates = results.table("horizon_calibration"), _task(results), results.estimates()
    figure, (axes,) = panels(1, f"{MODELS.title(results.lead)}, {results.size}", 4.6, 5)
    highest = min(1.1 * groups[["predicted", "observed", "ci_high"]].max(axis=None), 1.02)
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.vlines(groups["predicted"], groups["ci_low"], groups["ci_high"], color="C0", lw=1, alpha=0.5)
    axes.plot(groups["predicted"], groups["observed"], "o-", color="C0", ms=4, lw=1, clip_on=False)
    shown = ("brier", "brier_baseline", "observed_expected")
    lines = (f"{METRICS[name].title} {estimate(estimates[name])}" for name in shown)
    axes.set_title("\n".join(lines), loc="left", size=8)
    by = f"risk by {task.horizon:,g} {task.unit}"
    axes.set(xlabel=f"Predicted {by}", ylabel=f"Observed {by}", xlim=(0, highest), ylim=(0, highest))
    return figure, results.tables["horizon_calibration"]


def hazard_ratios(results: Results) -> Drawn | None:
    """Draw the score and the risk group, and then the covariates of the score's adjusted model."""
    table = results.table("hazard_ratios")
    if not len(table) or table["hazard_ratio"].isna().all():
        return None
    table = table[(table["covariate"] == "") | (table["score"] == "risk")]
    table = table.sort_values("covariate", key=lambda names: names != "", kind="stable")
    rows = table.to_dict("records")
    figure, (axes,) = panels(
        1, f"{MODELS.title(results.lead)}, {results.size}", 7.5, forest_inches(len(rows))
    )
    logs = np.log2(table[["hazard_ratio", "ci_low", "ci_high"]].clip(1 / 64, 64))
    forest(
        axes,
        list(map(term_title, rows)),
        logs.rename(columns={"hazard_ratio": "value"}),
        map(hazard_ratio, rows),
    )
    axes.axvline(0, **GUIDE)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(lambda power, _: f"{2.0**power:.3g}")
    axes.set_xlabel("Hazard ratio (95% CI)")
    return figure, results.tables["hazard_ratios"]


def term_title(row: Row) -> str:
    """Name a row of hazard_ratios.csv."""
    if not row["covariate"]:
        return SCORES[row["score"]] + (", adjusted" if row["adjusted"] else "")
    return f"{row['covariate']}" + (
        f": {row['level']} against {row['reference']}" if row["level"] else ", per unit"
    )


def _task(results: Results) -> Survival:
    assert isinstance(results.task, Survival)
    return results.task
