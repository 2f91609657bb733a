rule prediction_report:
    """Write the report and, given labels, the metrics."""
    input:
        PATHS.table("predictions"),
        PATHS.heatmaps_done,
        study=PATHS.study,
    output:
        PATHS.page("report"),
    log:
        text=PATHS.log("prediction_report"),
        journal=PATHS.journal("prediction_report"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(3000, 10),
        runtime=minutes(20, 0.2),
    params:
        model=lambda wildcards: str(MODEL),
        code=code_of("prediction_report"),
    shell:
        "python -m bagflow.stages prediction_report --study {input.study:q} --model {params.model:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"
