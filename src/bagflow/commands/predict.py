"""`bagflow predict`: new samples pass through the study's own steps, made as the model's were."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bagflow.commands.prediction_inputs import read_inputs
from bagflow.config import Config, load_config
from bagflow.errors import InputError, refuse
from bagflow.inference.model_card import ModelCard
from bagflow.readers.feature_files.modality import UNKNOWN
from bagflow.study.finished import claim
from bagflow.study.intake import make_study
from bagflow.study.manifest import Manifest, make_manifest
from bagflow.study.paths import ResultPaths
from bagflow.study.stale import OF_A_PREDICTION, discard_stale

RESULTS = (
    *("samples.csv", "*predictions.csv", "metrics.csv", "report.html"),
    *("heatmaps", "qupath", "instances", "work"),
)


def plan_prediction(
    model: Path, inputs: Sequence[Path], out: Path, given: Mapping[str, Any], mpp: float | None = None
) -> Manifest:
    """Plan a prediction, with `given` as its config. Raises InputError with every problem."""
    card = ModelCard.read(model)
    claim(out, "predict", RESULTS)
    if any(path.resolve() == (out / name).resolve() for path in inputs for name in RESULTS):
        raise InputError(f"The sheet would be replaced by the results in {out}. Choose another --out.")
    config = _as_the_model(load_config({"store": ResultPaths(out).work / "store", **given}), card)
    sheet = read_inputs(inputs, config, card.classes, mpp)
    encoder, imported = card.preprocessing["encoder"]["name"], card.cutting.imported
    if imported and encoder in (imported.encoder, UNKNOWN):
        sheet.notes.append(f"A file that names no encoder is taken to be from the model's ({encoder}).")
    study, problems = make_study(config, sheet)
    found, wanted = study.preprocessing.modality.title, card.cutting.modality.title
    if study.cohort.samples and found != wanted:
        problems.append(f"The model was trained on {wanted}, and cannot be applied to {found}.")
    refuse(problems)
    return make_manifest(config, out, study, [], [], retry=False)


def predict(manifest: Manifest, model: Path, threads: int) -> None:
    """Carry out the plan in this process."""
    from bagflow.inference.predictor import predict_study, write_predictions
    from bagflow.render.heatmaps import draw_heatmaps
    from bagflow.render.report.prediction import write_prediction_report
    from bagflow.study.collect import write_samples

    paths, card = manifest.paths, ModelCard.read(model)
    # Should this run fail, an earlier one's answers must not pass for its own.
    for path in (*map(paths.table, ("predictions", "fold_predictions", "metrics")), paths.page("report")):
        path.unlink(missing_ok=True)
    manifest.frozen  # noqa: B018  From now on `bagflow clean` spares its features.
    for shard in manifest.shards.values():
        shard.tile(threads)
        shard.extract(threads)
    study = write_samples(manifest.study, paths)
    write_predictions(*predict_study(study, model, manifest.config.device, paths), paths)
    draw_heatmaps(study, [card.model], paths, threads)
    discard_stale(paths, [card.model], OF_A_PREDICTION)
    write_prediction_report(study, card, paths)


def _as_the_model(config: Config, card: ModelCard) -> Config:
    """Replace the settings that the model fixes."""
    fixed: dict[str, Any] = {"tiling": card.cutting.tiling, "ct": card.cutting.ct, "bag": card.bag}
    fixed |= {"models": [card.model], "negative": None, "positive": None}
    if trained_on := card.cutting.imported:
        encoder = config.imported.encoder or trained_on.encoder
        fixed["imported"] = config.imported.model_copy(update={"encoder": encoder})
    else:
        fixed["encoder"] = config.encoder.as_recorded(card.preprocessing["encoder"])
    return config.model_copy(update=fixed)
