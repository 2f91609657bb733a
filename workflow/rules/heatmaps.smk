rule draw:
    """Draw every model's heatmaps, and write its files for QuPath."""
    input:
        DEMO_COHORT,
        predictions,
        study=HERE.study,
    output:
        touch(HERE.heatmaps_done),
    log:
        text=HERE.log("draw"),
        journal=HERE.journal("draw"),
    benchmark:
        HERE.timing("draw")
    wildcard_constraints:
        folder=any_of(FOLDERS),
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=scaled(6000, 200),
        runtime=minutes(20, 3),
    params:
        models=models_with_instances,
        annotations=annotations,
        code=code_of("draw"),
    shell:
        "python -m bagflow.stages draw --study {input.study:q} --models {params.models:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"
