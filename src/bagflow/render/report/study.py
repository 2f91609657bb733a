"""Write report.html, its figures with their tables, and the methods paragraph."""

import json

import pandas as pd

from bagflow.cohort.sites import site_folds
from bagflow.config import Config
from bagflow.evaluation import curves
from bagflow.evaluation.bootstrap import DRAWS, classes_measured
from bagflow.evaluation.comparison import SIGNIFICANCE, beside_metrics
from bagflow.evaluation.paper_results import paper_results
from bagflow.evaluation.results import collapse_warnings, read_predictions
from bagflow.mil.io import CARD, fold_name
from bagflow.render import figures, intervals, model_panels
from bagflow.render.masks import MaskCards
from bagflow.render.pages import TEMPLATES, Exhibit, exhibit, write_page
from bagflow.render.report.cohort import cohort_tables
from bagflow.render.report.gallery import gallery
from bagflow.study.outlines import unreadable_annotations
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.tasks.classification import Classification
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import read_csv

MASKS_SHOWN = 8
TABLES = ("metrics", "metrics_by_repeat", "metrics_by_fold", "metrics_by_site", "comparisons", "collapses")

Tables = dict[str, pd.DataFrame]


def write_report(study: Study, config: Config, paths: ResultPaths) -> None:
    models, classes = tuple(dict.fromkeys(config.models)), study.cohort.task
    predictions = read_predictions(paths, models)
    tables = {name: read_csv(paths.table(name), ["model", "reference", "site"]) for name in TABLES}
    lead = predictions[(predictions["model"] == models[0]) & (predictions["repeat"] == 0)]
    masks = [card for card in MaskCards.load(paths.mask_cards).worst_first if card.sample_id in study.entries]
    by_site = config.evaluation.hold_out == "sites"
    facts = {
        "study": study,
        "config": config,
        "models": models,
        "measured": classes_measured(classes),
        "tested": lead["label"].value_counts().to_dict(),
        "folds": predictions["fold"].nunique(),
        "held_out_sites": list(site_folds(study.usable)) if by_site else [],
    }
    write_page(
        "report.html",
        paths.page("report"),
        **facts,
        name=paths.folder.name,
        methods=_write_methods(paths, models[0], facts),
        warnings=collapse_warnings(tables["collapses"]),
        notes=[*study.notes, *unreadable_annotations(study)],
        tables={name: table.to_dict("records") for name, table in tables.items()},
        spread=tables["metrics_by_repeat"].groupby(["model", "metric"])["value"].std().dropna().to_dict(),
        significance=SIGNIFICANCE,
        published=paper_results(config.paper),
        exhibits=_exhibits(paths, predictions, tables, classes),
        gallery=gallery(paths, lead, study, config.evaluation.seed),
        cohort=cohort_tables(study, masks),
        masks=[] if study.preprocessing.imported else masks[:MASKS_SHOWN],
    )


def _exhibits(
    paths: ResultPaths, predictions: pd.DataFrame, tables: Tables, classes: Classification
) -> dict[str, Exhibit]:
    models = list(predictions["model"].unique())
    points, confusion = curves.operating_points(predictions, classes), curves.confusion(predictions, classes)
    pooled, by_fold = (tables[name].query("metric == 'auroc'") for name in ("metrics", "metrics_by_fold"))
    comparisons, training = tables["comparisons"], _training_curves(paths, models)
    gaps = beside_metrics(comparisons.drop(columns="metric"))
    drawn = {
        "roc": (figures.roc_figure(predictions, classes), points.drop(columns="precision")),
        "precision_recall": (
            figures.precision_recall_figure(predictions, classes),
            points.drop(columns="specificity"),
        ),
        "calibration": (
            figures.calibration_figure(predictions[predictions["model"] == models[0]], classes),
            curves.calibration(predictions, classes),
        ),
        "confusion": (model_panels.confusion_figure(confusion, classes), confusion),
        "comparison": (
            intervals.comparison_figure(pooled, by_fold, comparisons),
            pooled.merge(gaps, how="left", on="model"),
        ),
        "training": (model_panels.training_figure(training), training),
    }
    sites = tables["metrics_by_site"]
    if sites["site"].nunique() > 1:
        sites = sites[(sites["model"] == models[0]) & sites["metric"].isin(["auroc", "accuracy", "brier"])]
        named = sites.assign(title=sites["site"].str[:40] + sites["bags"].map(" (n={:,})".format))
        drawn["sites"] = intervals.forest_figure(named, "title"), sites
    else:
        for stale in paths.folder.glob("figures/sites.*"):
            stale.unlink()
    return {
        name: exhibit(figure, table, paths.folder, f"figures/{name}")
        for name, (figure, table) in drawn.items()
    }


def _training_curves(paths: ResultPaths, models: list[str]) -> pd.DataFrame:
    rows = []
    for model in models:
        for file in sorted((paths.model(model)).glob("repeat*-fold*.json")):
            fit = json.loads(file.read_bytes())
            place = {"model": model, "repeat": fit["repeat"], "fold": fit["fold"]}
            fit = next(iter(fit.get("parts", {}).values()), fit)
            curve = fit.get("curve", [])
            rows += [place | epoch | {"kept": epoch["epoch"] == fit["epoch"]} for epoch in curve]
    return pd.DataFrame(rows)


def _write_methods(paths: ResultPaths, model: str, facts: dict[str, object]) -> str:
    first_fit = json.loads((paths.model(model) / f"{fold_name(0, 0)}.json").read_bytes())
    written = TEMPLATES.get_template("methods.txt").render(
        facts,
        preprocessing=json.loads((paths.model(model) / CARD).read_bytes())["preprocessing"],
        draws=DRAWS,
        versions=first_fit["versions"],
    )
    paragraph = " ".join(written.split())
    with atomic_write(paths.methods) as draft:
        draft.write_text(f"{paragraph}\n", encoding="utf-8")
    return paragraph
