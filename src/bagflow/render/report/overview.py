"""Write the report that sums up a study of several targets."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bagflow.config import Config
from bagflow.evaluation.metrics import METRICS
from bagflow.evaluation.overview import overview
from bagflow.mil.catalogue import MODELS
from bagflow.render.figures.catalogue import PLOTS
from bagflow.render.pages import Download, Exhibit, write_page
from bagflow.render.report.page import cautions, collapses
from bagflow.render.report.study import load_results
from bagflow.render.tables import Cell, Table, comparison_cells, estimate_cell
from bagflow.render.wording import Nouns, number, p_value
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import write_csv

SHOW_LINKS = "a.beside { display: inline !important; } span.alone { display: none; }\n"
"""The page links to its targets' reports only where this file, and so the folder, lies beside it."""


def write_overview(
    study: Study, config: Config, paths: ResultPaths, targets: Mapping[str, ResultPaths]
) -> None:
    """Write overview.csv and report.html, once each target's own report has been written."""
    external = {
        name: {cohort: at.external(cohort) for cohort in config.external} for name, at in targets.items()
    }
    table = overview(
        {name: at.folder for name, at in targets.items()},
        {name: {cohort: at.folder for cohort, at in cohorts.items()} for name, cohorts in external.items()},
    )
    write_csv(table, paths.table("overview"))
    sections = {}
    for name, at in targets.items():
        results = load_results(Study.load(at.study), config, at, external[name])
        plots = [plot for plot in (results.task.plots[0], "external") if at.figure(plot, "svg").exists()]
        pages = {name: at} | {f"{name} in {cohort}": of for cohort, of in external[name].items()}
        own_notes = [note for note in results.study.notes if note not in study.notes]
        sections[name] = {
            "results": results,
            "notes": [*collapses(results), *cautions(results), *own_notes],
            "exhibits": [Exhibit.read(at, plot, PLOTS[plot].caption) for plot in plots],
            "reports": {title: _link(of.page("report"), paths) for title, of in pages.items()},
        }
    with atomic_write(paths.links) as draft:
        draft.write_text(SHOW_LINKS)
    write_page(
        "overview.html",
        paths.page("report"),
        name=config.name,
        study=study,
        nouns=Nouns.of(study),
        stylesheet=_link(paths.links, paths),
        results_table=_results(table),
        added_value=_added_value(table),
        sections=sections,
        downloads=[Download.of(f) for f in map(paths.table, ("overview", "samples", "folds")) if f.exists()],
    )


def _results(table: pd.DataFrame) -> Table:
    rows = [
        [
            Cell(row["target"], [MODELS.title(row["model"])]),
            row["cohort"] or "Internal",
            f"{row['patients']:,}",
            METRICS[row["metric"]].title,
            estimate_cell(row),
            number(row["chance"], row["metric"], like=row["value"]),
            Cell(
                p_value(row["p_holm"]),
                [f"for {METRICS[row['tested']].title}"] * (row["tested"] != row["metric"]),
            ),
        ]
        for row in table.to_dict("records")
    ]
    return Table(
        "", ["Target", "Cohort", "Patients", "Metric", "Value", "Chance", "Adjusted p"], rows, keys=2
    )


def _added_value(table: pd.DataFrame) -> Table | None:
    rows = []
    for row in table.dropna(subset="added").to_dict("records"):
        test = row | {
            "difference": row["added"],
            "ci_low": row["added_ci_low"],
            "ci_high": row["added_ci_high"],
        }
        values = (number(row[model], row["metric"]) for model in ("clinical", "joint"))
        title = Cell(row["target"], [METRICS[row["metric"]].title])
        rows.append(
            [title, row["cohort"] or "Internal", *values, *comparison_cells(test, row["added_p_holm"])]
        )
    headings = ["Target", "Cohort", "Clinical alone", "With the images", "Difference", "Adjusted p"]
    return Table("", headings, rows, keys=2) if rows else None


def _link(path: Path, paths: ResultPaths) -> str:
    return path.relative_to(paths.folder).as_posix()
