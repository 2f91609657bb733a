"""Every figure by name. A new one needs a function, a line here, and its name in a task's `plots`."""

from collections.abc import Callable
from dataclasses import dataclass

from bagflow.render.figures import classes, flow, intervals, regression, survival, training
from bagflow.render.results import Results
from bagflow.render.style import Drawn


@dataclass(frozen=True)
class Plot:
    draw: Callable[[Results], Drawn | None]
    caption: str


PLOTS = {
    "roc": Plot(classes.roc, "ROC curves."),
    "precision_recall": Plot(classes.precision_recall, "Precision and recall. Dashed: the prevalence."),
    "calibration": Plot(
        classes.calibration, "Calibration, with 95% intervals. On the diagonal, risks are true."
    ),
    "confusion": Plot(classes.confusion, "Calls against outcomes, shaded by the share of each row."),
    "net_benefit": Plot(
        classes.net_benefit, "Decision curves. A model helps where it is above both grey lines."
    ),
    "scatter": Plot(regression.scatter, "Predicted against measured values. Dashed: where they agree."),
    "kaplan_meier": Plot(
        survival.kaplan_meier,
        "Kaplan-Meier curves with 95% bands. Ticks mark censoring. The groups are cut at the median risk of "
        "the training patients, and no other cut-off was tried.",
    ),
    "survival_calibration": Plot(
        survival.calibration,
        "Predicted risk against Kaplan-Meier's, in groups of equal size, with 95% intervals.",
    ),
    "hazard_ratios": Plot(survival.hazard_ratios, "Hazard ratios from Cox models, with 95% intervals."),
    "comparison": Plot(intervals.comparison, "Every model on the same patients, with 95% intervals."),
    "external": Plot(intervals.cohorts, "Every model in each cohort, with 95% intervals."),
    "subgroups": Plot(
        intervals.subgroups, "Within each subgroup, with 95% intervals. Grey ones are too small to judge."
    ),
    "sites": Plot(intervals.sites, "Within each site, with 95% intervals."),
    "flow": Plot(flow.patient_flow, "The flow of patients."),
    "training": Plot(training.losses, "Training curves, with a pair of lines for each fold."),
}
OF_EVERY_TASK = ("comparison", "external", "hazard_ratios", "subgroups", "sites", "flow", "training")
"""These are drawn, wherever they apply, without being named by the task."""
