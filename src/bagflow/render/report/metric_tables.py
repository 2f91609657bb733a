"""The report's tables of metrics. Each function gives None where its table does not apply."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from bagflow.evaluation.metrics import METRICS
from bagflow.mil.catalogue import MODELS
from bagflow.render.figures.survival import term_title
from bagflow.render.results import Results, by_metric
from bagflow.render.tables import Cell, Paper, Table, comparison_cells, estimate_cell, paper_note
from bagflow.render.wording import Row, adjusted_p, amount, metric_name, number, p_value
from bagflow.utils.wording import counted, plural

CLASS_METRICS = ("auroc", "sensitivity", "specificity", "ppv", "npv")


def models(results: Results, paper: Paper) -> Table:
    """Give each of the task's metrics a row, and each model a column."""
    estimates = {model: results.estimates(model) for model in results.models}
    spread = results.tables["metrics_by_repeat"].groupby(["model", "metric"])["value"].std().dropna()

    def cell(model: str, metric: str) -> Cell:
        row, notes = estimates[model][metric], [paper_note(paper, model, metric)]
        if metric == results.metric and (model, metric) in spread:
            notes.append(f"SD {number(spread[model, metric], metric, like=row['value'])} over repeats")
        return estimate_cell(row, *notes)

    rows = [
        [_heading(metric), *(cell(model, metric) for model in estimates)] for metric in results.task.metrics
    ]
    return Table("", ["", *(_model(results, model) for model in estimates)], rows)


def outlines(results: Results) -> Table | None:
    """Show the metrics of tiles, which exist where slides are annotated."""
    estimates = {model: results.estimates(model) for model in results.models}
    found = dict.fromkeys(metric for metrics in estimates.values() for metric in metrics)
    shown = [metric for metric in found if metric not in results.task.metrics]
    rows = [
        [MODELS.title(model), *(estimate_cell(metrics.get(metric)) for metric in shown)]
        for model, metrics in estimates.items()
        if metrics.keys() & shown
    ]
    return Table("", ["Model", *(METRICS[metric].title for metric in shown)], rows) if rows else None


def comparisons(results: Results) -> Table | None:
    tests = results.tables["comparisons"].to_dict("records")
    rows = [[_pair(test), *comparison_cells(test, adjusted_p(test))] for test in tests]
    return Table("", ["", _difference(results), "Adjusted p"], rows) if rows else None


def added_value(results: Results) -> Table | None:
    """Show the p-value of the first row alone, which is the claim. `comparisons` tests the others."""
    tests = results.tables["added_value"].to_dict("records")
    rows = [[_pair(test), *comparison_cells(test, test["p"])] for test in tests]
    rows[1:] = [[*row[:-1], ""] for row in rows[1:]]
    return Table("", ["", _difference(results), "p"], rows) if rows else None


def cohorts(results: Results) -> Table | None:
    """Give each cohort a column, with every metric of the leading model."""
    measured = {name: cohort for name, cohort in results.cohorts.items() if len(cohort.tested)}
    estimates = [cohort.estimates() for cohort in measured.values()]
    rows = [
        [_heading(metric), *(estimate_cell(e[metric]) for e in estimates)] for metric in results.task.metrics
    ]
    headings = ["", *(Cell(name, [cohort.size]) for name, cohort in measured.items())]
    return Table(MODELS.title(results.lead), headings, rows) if len(measured) > 1 else None


def classes(results: Results) -> Table | None:
    return _groups(results, "class", "Class", ["class"], lambda row: row["class"], CLASS_METRICS)


def folds(results: Results, sites: Sequence[str]) -> Table | None:
    """Name each fold by its site, if sites were held out."""

    def title(row: Row) -> str:
        fold = f"Fold {row['fold']}: {sites[row['fold']]}" if sites else f"Fold {row['fold']}"
        return f"Repeat {row['repeat']}, {fold[0].lower()}{fold[1:]}" if results.repeats > 1 else fold

    return _groups(results, "fold", "", ["repeat", "fold"], title, results.key_metrics)


def sites(results: Results) -> Table | None:
    return _groups(results, "site", "Site", ["site"], lambda row: row["site"], results.key_metrics)


def subgroups(results: Results) -> Table | None:
    def title(row: Row) -> Cell:
        events = (
            [counted(row["events"], "event")] if pd.notna(row["events"]) and not results.task.classes else []
        )
        return Cell(f"{row['subgroup']}: {row['level']}", events + ["too few to judge"] * row["few"])

    def against_largest(row: Row) -> Cell:
        if row["level"] == row["reference"]:
            return Cell("reference")
        ends = {end: row[f"difference_{end}"] for end in ("ci_low", "ci_high")}
        return estimate_cell({**row, **ends, "value": row["difference"]}, sign="+")

    last = {_difference(results): against_largest}
    return _groups(results, "subgroup", "Subgroup", ["subgroup", "level"], title, results.key_metrics, last)


def hazard_ratios(results: Results) -> Table | None:
    """Show the score's own hazard ratios, alone and adjusted, for every model."""
    table = results.tables["hazard_ratios"]
    rows = [
        [
            MODELS.title(row["model"]),
            Cell(term_title(row), [row["note"]] * bool(row["note"])),
            Cell(amount(row["hazard_ratio"]), [f"{amount(row['ci_low'])} to {amount(row['ci_high'])}"]),
            p_value(row["p_corrected"]),
            f"{row['patients']:,}",
            f"{row['events']:,}",
        ]
        for row in table.to_dict("records")
        if not row["covariate"] and (row["model"] == results.lead or row["score"] == "risk")
    ]
    return Table("", ["Model", "", "Hazard ratio", "p", "Patients", "Events"], rows, keys=2) if rows else None


def _groups(
    results: Results,
    by: str,
    heading: str,
    keys: list[str],
    title: Callable[[Row], Cell | str],
    metrics: Sequence[str],
    more: Mapping[str, Callable[[Row], Cell]] | None = None,
) -> Table | None:
    """Give each group of metrics_by_<by>.csv a row, for the leading model. One group alone says nothing."""
    table, more, rows = results.table(f"metrics_by_{by}"), more or {}, []
    for _, group in table.groupby(keys, sort=False) if len(table) else ():
        estimates = by_metric(group)
        first = estimates[metrics[0]]
        cells = [
            *(estimate_cell(estimates[metric]) for metric in metrics),
            *(f(first) for f in more.values()),
        ]
        rows.append([title(first), f"{first['bags']:,}", *cells])
    headings = [heading, plural(results.nouns.case).capitalize(), *(METRICS[m].title for m in metrics), *more]
    return Table(MODELS.title(results.lead), headings, rows) if len(rows) > 1 else None


def _heading(name: str) -> Cell:
    metric = METRICS[name]
    hint = {True: [], False: ["lower is better"], None: [f"{metric.ideal:g} is ideal"]}
    return Cell(metric.title, hint[metric.higher_is_better])


def _model(results: Results, model: str) -> Cell:
    return Cell(MODELS.title(model), ["the baseline to beat"] * (model == results.baseline))


def _pair(test: Row) -> str:
    return f"{MODELS.title(test['model'])} against {MODELS.title(test['reference'])}"


def _difference(results: Results) -> str:
    return f"Difference in {metric_name(results.metric)}"
