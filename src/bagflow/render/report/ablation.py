"""Set DSMIRL's variants side by side: a table and a figure for each comparison, and a page of them all."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bagflow.evaluation.collapse import collapses
from bagflow.evaluation.comparison import SIGNIFICANCE, beside_metrics, compare
from bagflow.evaluation.lesions import Lesions, read_instances
from bagflow.evaluation.paper_results import METRICS, paper_results
from bagflow.evaluation.results import collapse_warnings
from bagflow.evaluation.summary import summarise
from bagflow.mil.settings import Airs
from bagflow.render.intervals import forest_figure, trend_figure
from bagflow.render.pages import exhibit, write_page
from bagflow.study.ablation import comparisons, variant_name, variants
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import write_csv


def write_ablation(
    study: Study, fits: Mapping[str, list[Path]], airs: Airs, seed: int, paper: str | None, paths: ResultPaths
) -> None:
    classes, lesions = study.cohort.task, Lesions(study)
    basis = classes, study.patient_of, seed
    default_clusters = study.preprocessing.modality.default_clusters
    predictions, measured, signs = {}, {}, []
    for name, variant in variants(airs, default_clusters).items():
        own = predictions[name] = pd.read_parquet([fit / "predictions.parquet" for fit in fits[name]]).assign(
            model=name
        )
        instances = read_instances([fit / "instances.parquet" for fit in fits[name]])
        measured[name] = pd.concat([summarise(own, *basis), lesions.judge(instances), _kept(instances)])
        signs.append(collapses(own, instances if variant.pooling == "dual" else None, classes))
    metrics = pd.concat(measured, names=["model"]).reset_index("model")
    write_csv(
        pd.concat(predictions.values())[["model", *own.columns[:-1]]],
        paths.figure("predictions", "csv", "ablation"),
    )
    write_csv(metrics, paths.figure("metrics", "csv", "ablation"))

    sections = {}
    for name, comparison in comparisons(airs, default_clusters).items():
        rows = {title: variant_name(row) for title, row in comparison.rows.items()}
        together = pd.concat(predictions[variant] for variant in dict.fromkeys(rows.values()))
        tests = compare(together, variant_name(comparison.reference), *basis)
        table = pd.DataFrame(rows.items(), columns=["title", "model"]).merge(metrics, on="model")
        shown = table[table["metric"].isin(METRICS)]
        figure = (
            trend_figure(shown, "title", "Clusters, K")
            if name == "clusters"
            else forest_figure(shown, "title")
        )
        table = table.merge(beside_metrics(tests), how="left", on=["model", "metric"])
        sections[name] = {
            "rows": rows,
            "tests": tests.set_index("model").to_dict("index"),
            "exhibit": exhibit(figure, table, paths.folder, f"ablation/{name}"),
        }
    write_page(
        "ablation.html",
        paths.page("ablation"),
        name=paths.folder.name,
        study=study,
        sections=sections,
        metrics=metrics.to_dict("records"),
        warnings=collapse_warnings(pd.concat(signs)),
        significance=SIGNIFICANCE,
        published=paper_results(paper),
    )


def _kept(instances: pd.DataFrame) -> pd.DataFrame:
    """Near 1, a clustering has selected nothing, whatever its name."""
    shares = instances.groupby(["repeat", "sample_id"], observed=True)["representative"].mean()
    return pd.DataFrame({"metric": ["share_kept"], "value": [shares.mean()]})
