"""What the report of a study, a target, an external cohort and a prediction have in common."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bagflow.evaluation.paper_results import paper_results
from bagflow.evaluation.results import collapse_warnings
from bagflow.mil.catalogue import MODELS
from bagflow.render.figures.catalogue import OF_EVERY_TASK, PLOTS
from bagflow.render.pages import Download, Exhibit
from bagflow.render.report import metric_tables
from bagflow.render.report.cohort import confounder_tables, table_one
from bagflow.render.report.masks import read_masks
from bagflow.render.results import Results
from bagflow.render.style import figure_style
from bagflow.render.wording import WARNINGS
from bagflow.study.outlines import unreadable_annotations
from bagflow.study.paths import ResultPaths


def page_values(
    results: Results, shared: ResultPaths, paper: str | None = None, held_out_sites: Sequence[str] = ()
) -> dict[str, Any]:
    """Write the folder's figures, and gather what report.html shows. `shared` holds its masks and samples."""
    study, masks = results.study, read_masks(results.study, shared)
    values: dict[str, Any] = {
        "results": results,
        "study": study,
        "nouns": results.nouns,
        "paper": paper_results(paper),
        "held_out_sites": held_out_sites,
        "notes": [*cautions(results), *study.notes, *unreadable_annotations(study)],
        "flagged": flagged(results),
        "masks": [card for card in masks if card.picture and not study.preprocessing.imported],
        "calibrated": True,
        "external": {},
        "collapses": collapses(results),
        "exhibits": {},
        "tables": {},
    }
    if len(results.tested):
        values["exhibits"] = draw_figures(results, [*results.task.plots, *OF_EVERY_TASK])
        values["tables"] = {
            "models": metric_tables.models(results, values["paper"]),
            "added_value": metric_tables.added_value(results),
            "comparisons": metric_tables.comparisons(results),
            "cohorts": metric_tables.cohorts(results),
            "classes": metric_tables.classes(results),
            "hazard_ratios": metric_tables.hazard_ratios(results),
            "folds": metric_tables.folds(results, held_out_sites),
            "sites": metric_tables.sites(results),
            "subgroups": metric_tables.subgroups(results),
            "outlines": metric_tables.outlines(results),
            "patients": table_one(results),
            "confounders": list(confounder_tables(results, masks)),
        }
    return values


def draw_figures(results: Results, names: Iterable[str]) -> dict[str, Exhibit]:
    """Draw those of the named figures that apply, and write them to the folder's figures/."""
    with figure_style():
        return {
            name: Exhibit.save(drawn, results.paths, name, PLOTS[name].caption)
            for name in names
            if (drawn := PLOTS[name].draw(results))
        }


def downloads(results: Results, shared: ResultPaths, *others: Path) -> list[Download]:
    """Embed the predictions and every table that has rows."""
    tables = ["predictions", *(name for name, table in results.tables.items() if len(table))]
    files = [*map(results.paths.table, tables), *map(shared.table, ("samples", "folds")), *others]
    return [Download.of(path) for path in files if path.exists()]


def cautions(results: Results) -> list[str]:
    return list(results.tables["cautions"].get("caution", []))


def collapses(results: Results) -> list[str]:
    signs = results.tables["collapses"]
    return collapse_warnings(signs.assign(model=signs["model"].map(MODELS.title))) if len(signs) else []


def flagged(results: Results) -> dict[str, list[str]]:
    """List the cases that carry each warning of a prediction, under its words."""
    rows = results.predictions[results.predictions["model"] == results.lead]
    found = {words: list(rows["bag_id"][rows[flag] > 0]) for flag, words in WARNINGS.items() if flag in rows}
    return {words: bags for words, bags in found.items() if bags}
