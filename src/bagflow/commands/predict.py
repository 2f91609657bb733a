"""`bagflow predict`: new samples pass through the study's own steps, made as the model's were."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bagflow.commands.prediction_inputs import read_inputs
from bagflow.config import Config, load_config
from bagflow.errors import InputError, refuse
from bagflow.features.fingerprints import Fingerprints
from bagflow.inference.model_card import ModelCard
from bagflow.mil.catalogue import MODELS
from bagflow.readers.feature_files.settings import UNKNOWN
from bagflow.study.history import Run
from bagflow.study.intake import make_study
from bagflow.study.paths import ResultPaths
from bagflow.study.plan import Plan
from bagflow.study.set_aside import endangered_inputs, set_aside_outdated
from bagflow.utils.files import digest, discard
from bagflow.utils.ownership import recording
from bagflow.utils.wording import quoted

CLAIM = ".bagflow-predict"
RESULTS = (
    *("samples.csv", "predictions.csv", "fold_predictions.csv", "metrics.csv", "report.html"),
    *("heatmaps", "qupath", "instances", "work"),
)


def plan_prediction(
    model: Path,
    inputs: Sequence[Path],
    out: Path,
    given: Mapping[str, Any],
    mpp: float | None = None,
    separate_ids: bool = False,
) -> Plan:
    """Plan a prediction, with `given` as its config. Raises InputError with every problem.

    Nothing is written until the inputs have passed.
    """
    out = out if out.parts else out.absolute()  # a rule cannot match "." to its paths
    card, paths = ModelCard.read(model), ResultPaths(out)
    _require_free(out)
    any_sheet = {"samples": inputs[0], "study": "prediction", "external": {}}
    config = _as_the_model(load_config({"store": paths.work / "store", **given, **any_sheet}), card)
    sheet = read_inputs(inputs, config, card, mpp)
    encoder, imported = card.preprocessing["encoder"]["name"], card.cutting.imported
    if imported and encoder in (imported.encoder, UNKNOWN):
        sheet.notes.append(f"A file that names no encoder is taken to be from the model's ({encoder}).")
    fingerprints = Fingerprints(config.store.expanduser())
    study, problems = make_study(config, sheet, fingerprints)
    study = study.changed(cohort=study.cohort.model_copy(update={"separate_ids": separate_ids}))
    found, wanted = study.preprocessing.modality.title, card.cutting.modality.title
    if study.cohort.samples and found != wanted:
        problems.append(f"The model was trained on {wanted}, and cannot be applied to {found}.")
    if any(path.resolve() == (out / name).resolve() for path in inputs for name in RESULTS):
        raise InputError(f"The sheet would be replaced by the results in {out}. Choose another --out.")
    refuse(problems + endangered_inputs(config, [study], paths))
    out.mkdir(parents=True, exist_ok=True)
    (out / CLAIM).touch()
    fingerprints.save()
    plan = Plan(config, paths, Run(compares_parameters=False), model=model_digest(model))
    plan.add_folder(paths, study, plan.add_shards(study), [card.model])
    return plan


def with_clinical(given: Mapping[str, Any], inputs: Sequence[Path], table: Path | None) -> dict[str, Any]:
    """Return the config with the clinical table that belongs to these inputs.

    A study's own table describes its own patients, and new patients may have the same ids.
    """
    config = load_config({**given, "samples": given.get("samples") or inputs[0], "study": "prediction"})
    is_its_own = config.sheet.expanduser().resolve() in {path.resolve() for path in inputs}
    clinical = config.clinical.model_dump() if config.clinical else {}
    return {**given, "clinical": clinical | {"path": table} if table else (is_its_own and clinical) or None}


def model_digest(model: Path) -> str:
    files = (file for file in sorted(model.iterdir()) if file.is_file())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def predict(plan: Plan, model: Path, threads: int) -> None:
    """Carry out the plan in this process. Earlier answers stay until these samples are known to suit."""
    from bagflow.inference.predictor import Predictor, predict_study, refuse_unfit, write_predictions
    from bagflow.render.heatmaps import draw_heatmaps
    from bagflow.render.report.prediction import write_prediction_report
    from bagflow.study.collect import collect, write_samples

    paths, card, planned = plan.paths, ModelCard.read(model), plan.studies[plan.paths.folder]
    is_first = not paths.history.exists() and not paths.study.exists()
    plan.freeze(keeps_records=False)
    try:
        Predictor(model, "cpu")  # verifies its files
        for shard in plan.shards.values():
            shard.tile(threads)
            shard.extract(threads)
        refuse_unfit(card, *collect(planned))
    except InputError:
        if is_first:
            _release(paths)
        raise
    # Answers to the same question have the same journal, and are replaced. Any others are set aside.
    journal = paths.journal(f"predict-{plan.manifest.generation}")
    if not journal.exists():
        set_aside_outdated(paths, [], {journal: []}, [journal])
    with recording(paths.folder, journal):
        study = write_samples(planned, paths)
        write_predictions(*predict_study(study, model, plan.config.device, paths), paths)
        draw_heatmaps(study, [card.model] * MODELS.info(card.model).has_instances, paths, threads)
        write_prediction_report(study, card, paths)


def _require_free(out: Path) -> None:
    """Refuse a folder that holds files named like results, unless an earlier prediction wrote them."""
    if (taken := [name for name in RESULTS if (out / name).exists()]) and not (out / CLAIM).exists():
        raise InputError(
            f"{out} already holds {quoted(taken)}, which would be replaced. Choose another --out."
        )


def _release(paths: ResultPaths) -> None:
    """Leave a folder as it was before its first prediction was refused."""
    discard(paths.work)
    (paths.folder / CLAIM).unlink()
    with suppress(OSError):
        paths.folder.rmdir()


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
