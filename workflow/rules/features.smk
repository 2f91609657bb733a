# Stores are shared between studies, so no rule owns one. A job's output only marks its shard as done.


rule weights:
    """Download the encoder where there is a network, so that compute nodes need none."""
    output:
        touch(PATHS.weights_done),
    log:
        PATHS.log("weights"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(1000),
        runtime=minutes(30),
    params:
        name=CONFIG.encoder.name,
        target=lambda wildcards: str(CONFIG.download),
    shell:
        "python -m bagflow.stages weights --name {params.name:q} --target {params.target:q} "
        "--threads {threads} 2>&1 | tee {log:q}"


rule tile:
    """Find the tissue and the instances."""
    output:
        touch(PATHS.shard_done("{shard}", "tile")),
    log:
        PATHS.log("tile-{shard}"),
    benchmark:
        PATHS.timing("tile-{shard}")
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=scaled(6000, 20_000, of=largest_scan),
        runtime=minutes(15, 20, of=shard_millions),
    params:
        shard=shard_manifest,
    shell:
        "python -m bagflow.stages tile {params.shard:q} --threads {threads} 2>&1 | tee {log:q}"


rule extract:
    """Encode the instances."""
    input:
        rules.tile.output,
        needed_weights,
    output:
        touch(PATHS.shard_done("{shard}", "extract")),
    log:
        PATHS.log("extract-{shard}"),
    benchmark:
        PATHS.timing("extract-{shard}")
    conda:
        ENVIRONMENT
    threads: extraction_threads
    resources:
        mem_mb=extraction_memory,
        runtime=minutes(20, 70, of=shard_millions),
        gpu=encoding_gpu,
    params:
        shard=shard_manifest,
    shell:
        "python -m bagflow.stages extract {params.shard:q} --threads {threads} --gpus {resources.gpu} "
        "2>&1 | tee {log:q}"


rule generation:
    """Show a dry run that every result will be made again. A real run writes this marker as it plans."""
    output:
        touch(PATHS.generation("{number,[0-9]+}")),
    localrule: True


rule collect:
    """Account for every sample."""
    input:
        DEMO_COHORT,
        shards_done("extract"),
    output:
        study=HERE.study,
        samples=HERE.table("samples"),
    log:
        text=HERE.log("collect"),
        journal=HERE.journal("collect"),
    wildcard_constraints:
        folder=any_of(FOLDERS),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000, 1),
        runtime=minutes(20, 0.1),
    params:
        planned=planned_study,
        code=code_of("collect"),
    shell:
        "python -m bagflow.stages collect --planned {params.planned:q} --out {output.study:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"
