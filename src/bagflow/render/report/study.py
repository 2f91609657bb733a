"""Write the report of a study, of one of its targets or of an external cohort, with methods and checklist."""

from collections.abc import Mapping
from dataclasses import replace

from bagflow.config import Config
from bagflow.mil.catalogue import MODELS
from bagflow.mil.io import read_card
from bagflow.render.figures.catalogue import PLOTS
from bagflow.render.pages import Exhibit, write_page
from bagflow.render.report.cohort import table_one
from bagflow.render.report.gallery import gallery
from bagflow.render.report.methods import held_out_sites, write_methods
from bagflow.render.report.page import cautions, downloads, flagged, page_values
from bagflow.render.results import INTERNAL, Results
from bagflow.render.style import figure_style
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def write_report(
    study: Study,
    config: Config,
    paths: ResultPaths,
    shared: ResultPaths | None = None,
    external: Mapping[str, ResultPaths] | None = None,
    target: str | None = None,
) -> None:
    """Write report.html, tripod.html, methods.txt and figures/ from the folder's tables and heatmaps.

    A target's samples.csv, folds.csv and masks lie in `shared`, its study's folder. `external` gives the
    measured folders of the external cohorts, by name.
    """
    internal = load_results(study, config, paths, external or {}, target)
    _write(internal, internal, config, shared or paths, None)


def write_external_report(
    study: Study,
    config: Config,
    paths: ResultPaths,
    internal: ResultPaths,
    cohort: str,
    target: str | None = None,
    shared: ResultPaths | None = None,
) -> None:
    """Write the same files for an external cohort. `internal` is the folder that trained the models."""
    development = load_results(Study.load(internal.study), config, internal, {cohort: paths}, target)
    results = replace(Results.load(study, development.models, paths, target), cohorts=development.cohorts)
    _write(results, development, config, shared or paths, cohort)


def load_results(
    study: Study,
    config: Config,
    paths: ResultPaths,
    external: Mapping[str, ResultPaths],
    target: str | None = None,
) -> Results:
    """Load the results of a study or a target, with those of its external cohorts beside them."""
    models = MODELS.of_study(config.models, bool(study.cohort.covariates))
    internal = Results.load(study, models, paths, target)
    cohorts = {name: Results.load(Study.load(at.study), models, at, target) for name, at in external.items()}
    return replace(internal, cohorts={INTERNAL: internal} | cohorts) if cohorts else internal


def _write(
    results: Results, development: Results, config: Config, shared: ResultPaths, cohort: str | None
) -> None:
    paths, target = results.paths, results.target
    sites = held_out_sites(results.study, config) if results.trained_here else []
    values = page_values(results, shared, config.paper if results.trained_here else None, sites)
    values |= {
        "name": " · ".join(filter(None, [config.name, target, cohort])),
        "cohort": cohort,
    }
    values |= {"config": config, "methods": write_methods(development, config, paths)}
    values["external"] = {name: _beside(results, name) for name in results.external if not cohort}
    write_page("tripod.html", paths.page("tripod"), **values)
    threshold = read_card(development.paths.model(results.lead))["decision"]["threshold"]
    write_page(
        "report.html",
        paths.page("report"),
        **values,
        gallery=gallery(results, config.evaluation.seed, threshold),
        downloads=downloads(results, shared, paths.methods, paths.page("tripod")),
    )


def _beside(results: Results, name: str) -> dict[str, object]:
    """Gather what the internal report shows of one external cohort."""
    cohort, plot = results.external[name], results.task.plots[0]
    shown: dict[str, object] = {
        "notes": cautions(cohort),
        "flagged": flagged(cohort),
        "figure": None,
        "patients": None,
    }
    if len(cohort.tested):
        shown["patients"] = table_one(cohort, f"The patients of {name}, beside those of development")
        with figure_style():
            if drawn := PLOTS[plot].draw(cohort):
                caption = f"{name}: {PLOTS[plot].caption}"
                shown["figure"] = Exhibit.save(drawn, results.paths, f"external-{name}-{plot}", caption)
    return shown
