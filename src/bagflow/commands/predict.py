"""`bagflow predict`: new samples pass through the study's own steps, made as the model's were."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bagflow.commands.prediction_inputs import read_inputs
from bagflow.config import Config, load_config
from bagflow.errors import InputError, refuse
from bagflow.features.fingerprints import Fingerprints
from bagflow.inference.model_card import ModelCard
from bagflow.mil.catalogue import MODELS
from bagflow.readers.feature_files.settings import UNKNOWN
from bagflow.study.finished import claim, require_free
from bagflow.study.history import Run
from bagflow.study.intake import make_study
from bagflow.study.paths import ResultPaths
from bagflow.study.plan import Plan
from bagflow.study.set_aside import endangered_inputs, set_aside_outdated
from bagflow.utils.files import digest
from bagflow.utils.ownership import recording, remove_recorded

RESULTS = (
    *("samples.csv", "predictions.csv", "fold_predictions.csv", "metrics.csv", "report.html"),
    *("heatmaps", "qupath", "instances", "work"),
)


def plan_prediction(
    model: Path, inputs: Sequence[Path], out: Path, given: Mapping[str, Any], mpp: float | None = None
) -> Plan:
    """Plan a prediction, with `given` as its config. Raises InputError with every problem.

    A prediction that is refused leaves `out` as it was.
    """
    card, paths = ModelCard.read(model), ResultPaths(out)
    require_free(out, "predict", RESULTS)
    any_sheet = {"samples": inputs[0], "study": "prediction", "external": {}}
    config = _as_the_model(load_config({"store": paths.work / "store", **given, **any_sheet}), card)
    sheet = read_inputs(inputs, config, card, mpp)
    encoder, imported = card.preprocessing["encoder"]["name"], card.cutting.imported
    if imported and encoder in (imported.encoder, UNKNOWN):
        sheet.notes.append(f"A file that names no encoder is taken to be from the model's ({encoder}).")
    fingerprints = Fingerprints(config.store.expanduser())
    study, problems = make_study(config, sheet, fingerprints)
    found, wanted = study.preprocessing.modality.title, card.cutting.modality.title
    if study.cohort.samples and found != wanted:
        problems.append(f"The model was trained on {wanted}, and cannot be applied to {found}.")
    if any(path.resolve() == (out / name).resolve() for path in inputs for name in RESULTS):
        raise InputError(f"The sheet would be replaced by the results in {out}. Choose another --out.")
    refuse(problems + endangered_inputs(config, [study], paths))
    claim(out, "predict", RESULTS)
    fingerprints.save()
    plan = Plan(config, paths, Run(compares_parameters=False), model=model_digest(model))
    plan.add_folder(paths, study, plan.add_shards(study), [card.model])
    return plan


def model_digest(model: Path) -> str:
    files = (file for file in sorted(model.iterdir()) if file.is_file())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def predict(plan: Plan, model: Path, threads: int) -> None:
    """Carry out the plan in this process."""
    from bagflow.inference.predictor import predict_study, write_predictions
    from bagflow.render.heatmaps import draw_heatmaps
    from bagflow.render.report.prediction import write_prediction_report
    from bagflow.study.collect import write_samples

    paths, card = plan.paths, ModelCard.read(model)
    plan.freeze(keeps_records=False)
    # Answers to the same question are replaced, and any others set aside. Neither can pass for this run's.
    journal = paths.journal(f"predict-{plan.manifest.generation}")
    remove_recorded(paths.folder, journal)
    set_aside_outdated(paths, [], {journal: []}, [journal])
    for shard in plan.shards.values():
        shard.tile(threads)
        shard.extract(threads)
    with recording(paths.folder, journal):
        study = write_samples(plan.studies[paths.folder], paths)
        write_predictions(*predict_study(study, model, plan.config.device, paths), paths)
        draw_heatmaps(study, [card.model] * MODELS.info(card.model).has_instances, paths, threads)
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
