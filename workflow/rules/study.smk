from bagflow.config import load_config
from bagflow.mil.settings import ModelSpec
from bagflow.study.ablation import variants
from bagflow.study.manifest import plan_study

# Only the main process plans. Jobs on a cluster read what it froze, whatever has been edited since.
with plain_errors():
    CONFIG = load_config(config) if workflow.is_main_process else frozen_manifest().config
PATHS = ResultPaths(CONFIG.folder)
MODELS = list(dict.fromkeys(CONFIG.models))
# An input of each rule whose parameters come from the sheet, which the demo must generate first.
DEMO_COHORT = [] if CONFIG.samples else CONFIG.sheet.parent
GENERATES_COHORT = not CONFIG.samples and not CONFIG.sheet.exists()


@cache
def plan():
    if not workflow.is_main_process:
        return frozen_manifest()
    planned = plan_study(CONFIG, retry="tile" in workflow.dag_settings.forcerun)
    if workflow.executor_plugin and not workflow.dryrun:
        os.environ.update({MANIFEST_VARIABLE: str(planned.frozen)})
    return planned


def manifest():
    if GENERATES_COHORT:
        checkpoints.demo.get()
    return plan()


def trainable_study(wildcards):
    with plain_errors():
        refuse(manifest().problems + manifest().training_problems)
    return PATHS.study


def models_of(group):
    """What a group of training jobs trains: the config's models, or the ablation's variants."""
    if group == "models":
        return {name: ModelSpec(model=name, airs=CONFIG.airs) for name in MODELS}
    clusters = manifest().study.preprocessing.modality.default_clusters
    return {
        name: ModelSpec(model="dsmirl", airs=airs) for name, airs in variants(CONFIG.airs, clusters).items()
    }


def training_jobs(group):
    """One for each GPU of a workstation, so that bags load once. On a cluster, as many as repay their start."""
    if on_this_machine():
        return min(local_gpus(), sizes().folds)
    return sizes().training_jobs(len(models_of(group)))


def training_threads(wildcards):
    return max(1, many_threads(wildcards) // (training_jobs(wildcards.group) if on_this_machine() else 1))


def training_load(wildcards):
    return sizes().cohort * len(models_of(wildcards.group)) * sizes().folds / int(wildcards.parts)


def fits_of(group):
    def lists(wildcards):
        parts = training_jobs(group)
        return [PATHS.trained(group, f"{part}of{parts}") for part in range(parts)]

    return lists


def frozen_clusters(wildcards):
    frozen = any(spec.airs.features == "frozen" for spec in models_of(wildcards.group).values())
    return rules.cluster.output if frozen else []


def training_code(wildcards):
    files = {f"bagflow.mil.models.{spec.model}" for spec in models_of(wildcards.group).values()}
    return source_digest("bagflow.stages.train", *files)


def users_table(wildcards):
    """Its size and time. It is no input, since Snakemake would take braces in its name for wildcards."""
    path = Path(DATASETS[wildcards.table]).expanduser()
    return f"{path.stat().st_size}-{path.stat().st_mtime_ns}" if path.is_file() else ""
