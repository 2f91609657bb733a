from bagflow.study.resources import Sizes

SIZES = Sizes(plan)
CORES_OF_A_CLUSTER_JOB = 8
# Partitions refuse longer jobs, and a job that runs out of time resumes.
MAX_MINUTES = 24 * 60


def on_this_machine():
    """Snakemake knows its executor only once the rules have been read."""
    return workflow.local_exec and not workflow.remote_exec


def many_threads(wildcards):
    """On a workstation one job takes all the cores, so that a model loads once."""
    return (on_this_machine() and workflow.resource_settings.cores) or CORES_OF_A_CLUSTER_JOB


def cohort(wildcards):
    return SIZES.cohort


def largest_bag(wildcards):
    return SIZES.largest_bag


def shard(wildcards):
    return sum(SIZES.shard(wildcards.shard))


def largest_scan(wildcards):
    return max(SIZES.shard(wildcards.shard))


def growing(base, per_million=0, of=cohort, most=sys.maxsize):
    """`base`, and more for each million instances `of` the input. A retry gets twice as much."""

    def amount(wildcards, attempt):
        millions = per_million and with_sheet() and of(wildcards)
        return min(round(base + per_million * millions) * 2 ** (attempt - 1), most)

    return amount


def minutes(base, per_million=0, of=cohort):
    return growing(base, per_million, of, MAX_MINUTES)


def one_gpu(wildcards):
    return int(plan.config.device != "cpu")


def encoding_gpu(wildcards):
    return 0 if with_sheet().intake.study.preprocessing.imported else one_gpu(wildcards)


def extraction_threads(wildcards):
    """With `--resources gpu=N`, as many shards share the workstation's cores."""
    gpus = workflow.global_resources.get("gpu").value if on_this_machine() else None
    at_once = min(gpus or 1, len(with_sheet().shards))
    return max(1, many_threads(wildcards) // at_once)


def training_threads(wildcards):
    """Folds side by side use cores far better than one fold on many threads."""
    return max(1, many_threads(wildcards) // len(with_sheet().folds))
