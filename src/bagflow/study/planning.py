"""From a config to the plan of a study. Importing this loads neither torch nor any reader."""

from collections.abc import Iterator

from bagflow.cohort.external import read_external
from bagflow.cohort.folds import fold_problems
from bagflow.cohort.sheet import ParsedSheet, read_sheet
from bagflow.config import Config
from bagflow.features.fingerprints import Fingerprints
from bagflow.mil.catalogue import MODELS
from bagflow.study.history import Run
from bagflow.study.intake import duplicates, make_study, shared_scans
from bagflow.study.paths import ResultPaths
from bagflow.study.plan import Plan
from bagflow.study.set_aside import endangered_inputs
from bagflow.study.shared_folds import assign_shared_folds
from bagflow.study.study import Study
from bagflow.utils.wording import quoted


def plan_study(config: Config, run: Run = Run()) -> Plan:  # noqa: B008
    plan, fingerprints = (
        Plan(config, ResultPaths(config.folder), run),
        Fingerprints(config.store.expanduser()),
    )
    sheet = read_sheet(config.model_copy(update={"samples": config.sheet}))
    study, plan.problems = make_study(config, sheet, fingerprints, synthetic=config.samples is None)
    shards, models = plan.add_shards(study), {}
    if config.targets:
        plan.add_folder(plan.paths, study, shards, [])
    for name, target in _targets(study, sheet).items():
        models[name] = MODELS.of_study(config.models, bool(target.cohort.covariates))
        plan.add_folder(trained_folders(config)[name], target, shards, models[name])
        # A target that could not be read has no outcomes, which is no further problem.
        is_read = study.cohort.samples and (target.usable.samples or not sheet.problems)
        problems = _training_problems(target, models[name], config) if is_read else []
        plan.training_problems += [f"Target `{name}`. {p}" if name else p for p in problems]
    if config.targets and not plan.problems and not plan.training_problems:
        dealt = assign_shared_folds(sheet.targets, config.evaluation, plan.paths)
        plan.shared_folds, plan.dealt_folds = (
            plan.add_file("folds", dealt.folds),
            plan.add_file("dealt", dealt),
        )
    if demo := config.demo_survival:
        for name, target in _targets(
            study, read_sheet(demo.model_copy(update={"samples": demo.sheet}))
        ).items():
            names = MODELS.of_study(demo.models, has_covariates=True)
            plan.add_folder(trained_folders(config)[name], target, shards, names)

    for cohort in config.external:
        external_sheet = read_external(config, cohort, sheet)
        external, problems = make_study(config, external_sheet, fingerprints)
        plan.problems += [*problems, *_external_problems(cohort, study, external)]
        shards = plan.add_shards(external)
        for name, target in _targets(external, external_sheet).items():
            notes = target.notes if name is None else (*external.notes, *target.notes)
            paths = trained_folders(config)[name].external(cohort)
            plan.add_folder(paths, target.changed(notes=notes), shards, models[name])
    plan.problems += endangered_inputs(config, plan.studies.values(), plan.paths)
    fingerprints.save()
    return plan


def trained_folders(config: Config) -> dict[str | None, ResultPaths]:
    """Return each target's folder. Without `targets`, the study's own folder is the one target's."""
    paths = ResultPaths(config.folder)
    folders: dict[str | None, ResultPaths] = {} if config.targets else {None: paths}
    return folders | {name: paths.target(name) for name in (config.demo_survival or config).targets}


def _targets(study: Study, sheet: ParsedSheet) -> dict[str | None, Study]:
    return {
        name: study.changed(cohort=cohort, notes=sheet.target_notes.get(name, ()))
        for name, cohort in sheet.targets.items()
    } or {None: study}


def _training_problems(study: Study, models: list[str], config: Config) -> list[str]:
    cohort, problems = study.cohort, duplicates(study)[0]
    if unfit := [name for name in models if not MODELS.info(name).supports(cohort.task)]:
        problems.append(f"{quoted(unfit)} cannot take a {cohort.task.kind} task. Change `models`.")
    if not cohort.covariates and (unfit := [name for name in models if MODELS.info(name).reads_covariates]):
        problems.append(f"{quoted(unfit)} cannot be trained without `covariates`. List some in the config.")
    return problems + fold_problems(cohort, config.evaluation)


def _external_problems(name: str, study: Study, external: Study) -> Iterator[str]:
    ours, theirs = (one.preprocessing.modality.title for one in (study, external))
    if study.entries and external.entries and ours != theirs:
        yield f"External cohort `{name}` has {theirs}, but the study has {ours}. Give it the same kind."
    if shared := shared_scans(study, external):
        yield (
            f"External cohort `{name}`. {quoted(shared)} are copies of the study's own samples, so its "
            "models would be tested on what they learned. Drop them from one cohort."
        )
