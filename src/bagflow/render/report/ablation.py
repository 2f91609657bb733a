"""Set DSMIRL's variants side by side: a table and a figure for each comparison, and a page of them all."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bagflow.evaluation import paper_results
from bagflow.evaluation.collapse import collapses
from bagflow.evaluation.comparison import beside_metrics, compare
from bagflow.evaluation.lesions import Lesions, read_instances
from bagflow.evaluation.metrics import METRICS
from bagflow.evaluation.results import collapse_warnings
from bagflow.evaluation.summary import summarise
from bagflow.mil.settings import Airs
from bagflow.render.figures import variants as figures
from bagflow.render.pages import Download, Exhibit, write_page
from bagflow.render.results import by_metric
from bagflow.render.style import figure_style
from bagflow.render.tables import Cell, Paper, Table, comparison_cells, estimate_cell, paper_note
from bagflow.render.wording import Nouns, adjusted_p
from bagflow.study.ablation import comparisons, variant_name, variants
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import write_csv

OF_REPRESENTATIVES = ("share_kept", "representative_precision", "representative_recall")


def write_ablation(
    study: Study, fits: Mapping[str, list[Path]], airs: Airs, seed: int, paper: str | None, paths: ResultPaths
) -> None:
    task, lesions, published = study.cohort.task, Lesions(study), paper_results.paper_results(paper)
    basis = task, study.patient_of, seed
    default_clusters = study.preprocessing.modality.default_clusters
    predictions, measured, signs = {}, {}, []
    for name, variant in variants(airs, default_clusters).items():
        rows = pd.read_parquet([fit / "predictions.parquet" for fit in fits[name]]).assign(model=name)
        instances = read_instances([fit / "instances.parquet" for fit in fits[name]], task.instance_column)
        predictions[name] = rows[["model", *rows.columns[:-1]]]
        measured[name] = pd.concat([summarise(rows, *basis), lesions.judge(instances), _kept(instances)])
        signs.append(collapses(rows, instances if variant.pooling == "dual" else None, task))
    metrics = pd.concat(measured, names=["model"]).reset_index("model")
    files = [paths.figure(name, "csv", "ablation") for name in ("predictions", "metrics")]
    write_csv(pd.concat(predictions.values()), files[0])
    write_csv(metrics, files[1])

    of_paper = [name for name in task.metrics if name in paper_results.METRICS]
    shown, sections = list(dict.fromkeys([task.metrics[0], *(of_paper or task.metrics[:3])]))[:3], {}
    for name, comparison in comparisons(airs, default_clusters).items():
        titles = {title: variant_name(row) for title, row in comparison.rows.items()}
        together = pd.concat(predictions[variant] for variant in dict.fromkeys(titles.values()))
        tests = compare(together, variant_name(comparison.reference), *basis)
        table = pd.DataFrame(titles.items(), columns=["title", "model"]).merge(metrics, on="model")
        drawn = table[table["metric"].isin(shown)]
        with figure_style():
            is_trend = all(title.isdigit() for title in titles)
            figure = figures.trend(drawn, "Clusters, K") if is_trend else figures.variants(drawn)
            beside = table.merge(beside_metrics(tests), how="left", on=["model", "metric"])
            exhibit = Exhibit.save((figure, beside), paths, name, "With 95% intervals.", "ablation")
        sections[name] = {"table": _table(table, tests, shown, published), "exhibit": exhibit}
    write_page(
        "ablation.html",
        paths.page("ablation"),
        name=paths.folder.name,
        study=study,
        nouns=Nouns.of(study),
        sections=sections,
        collapses=collapse_warnings(pd.concat(signs)),
        paper=published,
        downloads=list(map(Download.of, files)),
    )


def _table(metrics: pd.DataFrame, tests: pd.DataFrame, shown: list[str], paper: Paper) -> Table:
    """Give each variant its leading metric, its test against the reference, and then the other metrics."""
    names = [*shown, *(name for name in OF_REPRESENTATIVES if name in set(metrics["metric"]))]
    tested = {test["model"]: comparison_cells(test, adjusted_p(test)) for test in tests.to_dict("records")}
    rows = []
    for (title, model), group in metrics.groupby(["title", "model"], sort=False):
        estimates = by_metric(group)
        first, *rest = (estimate_cell(estimates.get(name), paper_note(paper, model, name)) for name in names)
        rows.append([Cell(title, [model]), first, *tested.get(model, [Cell("reference"), Cell("")]), *rest])
    leading, *others = (METRICS[name].title for name in names)
    return Table("", ["Variant", leading, "Less the reference's", "Adjusted p", *others], rows)


def _kept(instances: pd.DataFrame) -> pd.DataFrame:
    """Measure the share of representatives. Near 1, a clustering has selected nothing, whatever its name."""
    shares = instances.groupby(["repeat", "sample_id"], observed=True)["representative"].mean()
    return pd.DataFrame({"metric": ["share_kept"], "value": [shares.mean()]})
