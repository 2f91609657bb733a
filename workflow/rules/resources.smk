from bagflow.features.encoders.memory import encoder_memory_mb

CORES_OF_A_CLUSTER_JOB = 8
# Partitions refuse longer jobs, and a job that runs out of time resumes.
MAX_MINUTES = 24 * 60


def on_this_machine():
    """Snakemake knows its executor only once the rules have been read."""
    return workflow.local_exec and not workflow.remote_exec


def many_threads(wildcards):
    """On a workstation one job takes all the cores, so that a model loads once."""
    return (on_this_machine() and workflow.resource_settings.cores) or CORES_OF_A_CLUSTER_JOB


def local_gpus():
    """As given by `--resources gpu=N`. That many jobs share the workstation's cores."""
    return (on_this_machine() and workflow.global_resources.get("gpu").value) or 1


def cohort_millions(wildcards):
    return planned(wildcards).sizes.total


def largest_bag(wildcards):
    return planned(wildcards).sizes.largest


def shard_millions(wildcards):
    return manifest().shard_sizes[wildcards.shard].total


def largest_scan(wildcards):
    return manifest().shard_sizes[wildcards.shard].largest


def scaled(base, per_million=0, of=cohort_millions, limit=sys.maxsize):
    """`base`, and more for each million instances `of` the input. A retry gets twice as much."""

    def amount(wildcards, attempt):
        millions = of(wildcards) if per_million and not DEMO_COHORT else 0
        return min(round(base + per_million * millions) * 2 ** (attempt - 1), limit)

    return amount


def minutes(base, per_million=0, of=cohort_millions):
    return scaled(base, per_million, of, MAX_MINUTES)


def one_gpu(wildcards):
    return int(CONFIG.device != "cpu")


def encoding_gpu(wildcards):
    return one_gpu(wildcards) if manifest().shard_sizes[wildcards.shard].has_pixels else 0


def extraction_threads(wildcards):
    return max(1, many_threads(wildcards) // min(local_gpus(), len(manifest().shard_sizes)))


def extraction_memory(wildcards, attempt, threads):
    encoder = encoder_memory_mb(CONFIG.encoder, CONFIG.weights, threads)
    return scaled(4000 + encoder, 10_000, of=largest_scan)(wildcards, attempt)


def training_memory(wildcards, attempt, threads):
    """On a CPU, each thread is a worker with a bag of its own in hand."""
    return scaled(3000 + 500 * threads, 24_000 * threads, of=largest_bag)(wildcards, attempt)
