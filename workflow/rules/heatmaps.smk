rule draw:
    """Draw a model's heatmaps, and write its files for QuPath."""
    input:
        DEMO_COHORT,
        PATHS.predictions("{model}"),
        PATHS.instances("{model}"),
        study=PATHS.study,
    output:
        directory(PATHS.heatmaps("{model}")),
        directory(PATHS.qupath("{model}")),
    log:
        PATHS.log("heatmaps-{model}"),
    benchmark:
        PATHS.timing("heatmaps-{model}")
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=growing(6000, 200),
        runtime=minutes(20, 3),
    params:
        annotations=annotations,
        code=code_of("draw"),
    shell:
        "python -m bagflow.stages draw --study {input.study:q} --model {wildcards.model:q} "
        "--threads {threads} 2>&1 | tee {log:q}"
