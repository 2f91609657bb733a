from snakemake.settings.enums import RerunTrigger

from bagflow.config import load_config
from bagflow.mil.settings import ModelSpec
from bagflow.study.ablation import variants
from bagflow.study.history import Run
from bagflow.study.planning import plan_study, trained_folders
from bagflow.utils.garbage import long_lived

# Only the main process plans. Jobs on a cluster read what it froze, whatever has been edited since.
with status.reporting(), plain_errors():
    CONFIG = load_config(config) if workflow.is_main_process else frozen_manifest().config
PATHS = ResultPaths(CONFIG.folder)
# The folders in which models are trained, and those of the external cohorts that they then score.
TRAINED = [paths.folder for paths in trained_folders(CONFIG).values()]
SCORED = [ResultPaths(folder).external(name).folder for folder in TRAINED for name in CONFIG.external]
FOLDERS = list(dict.fromkeys([PATHS.folder, *TRAINED, *SCORED]))
# An input of each rule whose parameters come from the sheet, which the demo must generate first.
DEMO_COHORT = [] if CONFIG.samples else CONFIG.sheet.parent
GENERATES_COHORT = not CONFIG.samples and not CONFIG.sheet.exists()


@cache
def manifest():
    if not workflow.is_main_process:
        return frozen_manifest()
    if workflow.executor_plugin and not workflow.dryrun:
        register_onstart()
    if GENERATES_COHORT:
        checkpoints.demo.get()
    asked = workflow.dag_settings
    run = Run(retry="tile" in asked.forcerun, compares_parameters=RerunTrigger.PARAMS in asked.rerun_triggers)
    with status.reporting(), plain_errors(), long_lived():
        plan = plan_study(CONFIG, run)
        if workflow.executor_plugin and not workflow.dryrun:
            frozen = plan.freeze(keeps_records=workflow.execution_settings.keep_metadata)
            os.environ.update({MANIFEST_VARIABLE: str(frozen)})
    status.report(folders=list(map(str, FOLDERS)))
    return plan.manifest


def trainable_study(wildcards):
    stop_for(manifest().problems + manifest().training_problems)
    return ResultPaths(Path(wildcards.folder)).study


def shared_folds(wildcards):
    return [str(manifest().shared_folds)] if CONFIG.targets else []


def target_name(wildcards):
    """Empty without `targets`."""
    return Path(wildcards.folder).relative_to(PATHS.folder).name


def config_of(wildcards):
    if target_name(wildcards) and (demo := CONFIG.demo_survival):
        return demo.model_copy(update={"clinical": None})  # only a config with a sheet may name one
    return CONFIG


def covariates(wildcards):
    return to_json({one.name or one.column: one for one in config_of(wildcards).covariates}).decode()


def model_cards(folder):
    return [ResultPaths(folder).model(name) / "model.json" for name in manifest().folders[folder].models]


def trained_models(wildcards):
    stop_for(manifest().problems + manifest().training_problems)
    return [card for folder in TRAINED for card in model_cards(folder)]


def trained_in(wildcards):
    """The folder whose models score an external cohort."""
    return ResultPaths(Path(wildcards.folder).parents[1])


def scoring_models(wildcards):
    return model_cards(trained_in(wildcards).folder)


def external_results(wildcards):
    cohorts = map(ResultPaths(Path(wildcards.folder)).external, CONFIG.external)
    return [cohort.page("report") for cohort in cohorts]


def models_of(wildcards, group=None):
    """What a group of training jobs trains: the config's models, or the ablation's variants."""
    if (group or wildcards.group) == "models":
        return {name: ModelSpec(model=name, airs=CONFIG.airs) for name in models(wildcards)}
    named = variants(CONFIG.airs, planned(wildcards).sizes.default_clusters)
    return {name: ModelSpec(model="dsmirl", airs=airs) for name, airs in named.items()}


def training_jobs(wildcards, group=None):
    """One for each GPU of a workstation, so that bags load once. On a cluster, as many as repay their start."""
    sizes = planned(wildcards).sizes
    if on_this_machine():
        return min(local_gpus(), sizes.folds)
    return sizes.training_jobs(len(models_of(wildcards, group)))


def training_threads(wildcards):
    return max(1, many_threads(wildcards) // (int(wildcards.parts) if on_this_machine() else 1))


def training_load(wildcards):
    sizes = planned(wildcards).sizes
    return sizes.total * len(models_of(wildcards)) * sizes.folds / int(wildcards.parts)


def fits_of(group):
    def lists(wildcards):
        paths, parts = ResultPaths(Path(wildcards.folder)), training_jobs(wildcards, group)
        return [paths.trained(group, f"{part}of{parts}") for part in range(parts)]

    return lists


def frozen_clusters(wildcards):
    frozen = any(spec.airs.features == "frozen" for spec in models_of(wildcards).values())
    return [ResultPaths(Path(wildcards.folder)).clusters] if frozen else []


def training_code(wildcards):
    names = sorted({spec.model for spec in models_of(wildcards).values()})
    return " ".join([source_digest("bagflow.stages.train"), *map(CATALOGUE.digest, names)])


def users_table(wildcards):
    """Its size and time. It is no input, since Snakemake would take braces in its name for wildcards."""
    path = Path(DATASETS[wildcards.table]).expanduser()
    return f"{path.stat().st_size}-{path.stat().st_mtime_ns}" if path.is_file() else ""
