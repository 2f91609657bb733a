"""Write a prediction's report and, if its samples have labels, measure the model on them."""

import logging
from typing import Any

import pandas as pd

from bagflow import __version__
from bagflow.inference.model_card import FAR_FACTOR, ModelCard
from bagflow.render.pages import embedded_figure, write_page
from bagflow.study.paths import LINKS, ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import write_csv
from bagflow.utils.wording import quoted

log = logging.getLogger(__name__)

BAGS_PRINTED = 20
SEED = 0


def write_prediction_report(study: Study, card: ModelCard, paths: ResultPaths) -> None:
    predictions = pd.read_parquet(paths.predictions(card.model))
    predictions["confidence"] = predictions[[f"p_{name}" for name in card.classes.names]].max(axis=1)
    external = predictions[predictions["label"].notna() & ~predictions["in_training"]]
    paths.table("metrics").unlink(missing_ok=True)
    measured = _measure(external, study, paths) if len(external) else None
    warnings = _warnings(predictions, card)
    write_page(
        "prediction.html",
        paths.page("report"),
        name=paths.folder.resolve().name,
        study=study,
        card=card,
        warnings=warnings,
        measured=measured,
        bags=predictions.astype({"label": object}).fillna({"label": ""}).to_dict("records"),
        heatmaps={name: LINKS.heatmap(card.model, name).as_posix() for name in study.entries},
        far=FAR_FACTOR,
        version=__version__,
    )
    if len(predictions) <= BAGS_PRINTED:
        for bag in predictions.itertuples():
            log.info(f"{bag.bag_id}: {bag.predicted} (p = {bag.confidence:.3f})")
    if measured and pd.notna((auroc := measured["metrics"]["auroc"])["value"]):
        log.info(f"AUROC on {len(external)} bags: {auroc['value']:.3f}")
    for warning in warnings:
        log.info(f"Warning: {warning}")


def _measure(external: pd.DataFrame, study: Study, paths: ResultPaths) -> dict[str, Any]:
    from bagflow.evaluation.summary import summarise, summarise_by
    from bagflow.render.figures import calibration_figure, roc_figure

    classes = study.cohort.task
    basis = classes, study.patient_of, SEED
    metrics = summarise(external, *basis)
    write_csv(metrics.assign(model=external["model"].iloc[0])[["model", *metrics]], paths.table("metrics"))
    by_site = summarise_by(["site"], external.assign(site=external["bag_id"].map(study.site_of)), *basis)
    figures = (roc_figure, calibration_figure) if external["label"].nunique() > 1 else ()
    return {
        "count": len(external),
        "metrics": metrics.set_index("metric", drop=False).to_dict("index"),
        "sites": {
            site: own.set_index("metric", drop=False).to_dict("index")
            for site, own in by_site.groupby("site")
        },
        "confusion": external.value_counts(["label", "predicted"]).to_dict(),
        "figures": [embedded_figure(figure(external, classes)) for figure in figures],
    }


def _warnings(predictions: pd.DataFrame, card: ModelCard) -> list[str]:
    meanings = {
        "in_training": "Among the model's training data, so too favourable and left out of any metric",
        "far_from_training": "Far outside the model's training data, so not to be trusted",
        "n_excluded": "Predicted from only some of their samples, since others are excluded",
    }
    flagged = {meaning: predictions["bag_id"][predictions[flag] > 0] for flag, meaning in meanings.items()}
    warnings = [f"{meaning}: {quoted(bags)}." for meaning, bags in flagged.items() if len(bags)]
    return warnings + ["The model was trained on synthetic data."] * card.synthetic
