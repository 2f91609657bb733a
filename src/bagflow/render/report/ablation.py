"""Set DSMIRL's variants side by side: a table and a figure for each comparison, and a page of them all."""

import pandas as pd

from bagflow.evaluation.collapse import collapses
from bagflow.evaluation.comparison import SIGNIFICANCE, beside_metrics, compare
from bagflow.evaluation.lesions import Lesions, read_instances
from bagflow.evaluation.paper_results import METRICS, published
from bagflow.evaluation.results import collapse_warnings
from bagflow.evaluation.summary import summarise
from bagflow.render.intervals import forest_figure, trend_figure
from bagflow.render.pages import exhibit, write_page
from bagflow.study.ablation import Ablation
from bagflow.study.paths import fit_tables
from bagflow.study.study import STUDY, Study
from bagflow.utils.spreadsheets import write_csv


def run(request: Ablation, threads: int) -> None:
    folder, study = request.folder, Study.load(request.folder / STUDY)
    classes, lesions = study.cohort.task, Lesions(study)
    basis = classes, study.patient_of, request.seed
    predictions, measured, signs = {}, {}, []
    for name, fits in request.fits.items():
        own = predictions[name] = pd.read_parquet(fit_tables(fits, "predictions")).assign(model=name)
        instances = read_instances(fit_tables(fits, "instances"))
        measured[name] = pd.concat([summarise(own, *basis), lesions.judge(instances), _kept(instances)])
        signs.append(collapses(own, instances if name.startswith("dual") else None, classes))
    metrics = pd.concat(measured, names=["model"]).reset_index("model")
    write_csv(pd.concat(predictions.values()), folder / "ablation" / "predictions.csv")
    write_csv(metrics, folder / "ablation" / "metrics.csv")

    sections = {}
    for name, comparison in request.comparisons.items():
        together = pd.concat(predictions[variant] for variant in dict.fromkeys(comparison.rows.values()))
        tests = compare(together, comparison.reference, *basis)
        table = pd.DataFrame(comparison.rows.items(), columns=["title", "model"]).merge(metrics, on="model")
        shown = table[table["metric"].isin(METRICS)]
        figure = (
            trend_figure(shown, "title", "Clusters, K")
            if name == "clusters"
            else forest_figure(shown, "title")
        )
        table = table.merge(beside_metrics(tests), how="left", on=["model", "metric"])
        sections[name] = {
            "comparison": comparison,
            "tests": tests.set_index("model").to_dict("index"),
            "exhibit": exhibit(figure, table, folder, f"ablation/{name}"),
        }
    write_page(
        "ablation.html",
        folder / "ablation.html",
        name=folder.name,
        study=study,
        sections=sections,
        metrics=metrics.to_dict("records"),
        warnings=collapse_warnings(pd.concat(signs)),
        significance=SIGNIFICANCE,
        published=published(folder.name),
    )
    print(f"Ablation: {(folder / 'ablation.html').resolve()}")


def _kept(instances: pd.DataFrame) -> pd.DataFrame:
    """Near 1, a clustering has selected nothing, whatever its name."""
    shares = instances.groupby(["repeat", "sample_id"], observed=True)["representative"].mean()
    return pd.DataFrame({"metric": ["share_kept"], "value": [shares.mean()]})
