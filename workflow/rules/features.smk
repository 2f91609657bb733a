from bagflow.features.encoders.presets import RESNETS

# Stores are shared between studies, so no rule owns one. A job's output is a receipt for its shard.


rule weights:
    """Download the encoder where there is a network, so that compute nodes need none."""
    input:
        request=ancient(plan.requests["weights"]),
    output:
        plan.download if plan.config.encoder.name in RESNETS else directory(plan.download),
    log:
        f"{plan.download}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(1000),
        runtime=minutes(30),
    shell:
        "python -m bagflow.stages weights {input.request:q} --threads {threads} 2>&1 | tee {log:q}"


rule tile:
    """Find the tissue and the instances."""
    input:
        request=request("shard-{shard}"),
    output:
        STUDY / "work/shards/{shard}/tile.json",
    log:
        STUDY / "logs/tile-{shard}.log",
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=growing(6000, 20_000, of=largest_scan),
        runtime=minutes(15, 20, of=shard),
    shell:
        "python -m bagflow.stages tile {input.request:q} --threads {threads} 2>&1 | tee {log:q}"


rule extract:
    """Encode the instances."""
    input:
        rules.tile.output,
        list(map(ancient, plan.needed_weights)),
        request=request("shard-{shard}"),
    output:
        STUDY / "work/shards/{shard}/extract.json",
    log:
        STUDY / "logs/extract-{shard}.log",
    conda:
        ENVIRONMENT
    threads: extraction_threads
    resources:
        mem_mb=growing(4000, 10_000, of=largest_scan),
        runtime=minutes(20, 70, of=shard),
        gpu=encoding_gpu,
    shell:
        "python -m bagflow.stages extract {input.request:q} --threads {threads} "
        "--gpus {resources.gpu} 2>&1 | tee {log:q}"
