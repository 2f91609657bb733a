rule score:
    """Apply the model's folds to every bag."""
    input:
        study=PATHS.study,
    output:
        PATHS.table("predictions"),
        PATHS.table("fold_predictions"),
        PATHS.predictions(CONFIG.models[0]),
        PATHS.instances(CONFIG.models[0]),
    log:
        PATHS.log("score"),
    benchmark:
        PATHS.timing("score")
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=growing(4000, 24_000, of=largest_bag),
        runtime=minutes(15, 2),
        gpu=one_gpu,
    params:
        model=lambda wildcards: str(MODEL),
        model_stamp=MODEL_STAMP,
        device=CONFIG.device,
        code=code_of("score"),
    shell:
        "python -m bagflow.stages score --study {input.study:q} --model {params.model:q} "
        "--device {params.device} --threads {threads} --gpus {resources.gpu} 2>&1 | tee {log:q}"


rule prediction_report:
    """Write the report and, given labels, the metrics."""
    input:
        rules.score.output,
        expand(rules.draw.output, model=CONFIG.models),
        study=PATHS.study,
    output:
        PATHS.page("report"),
    log:
        PATHS.log("prediction_report"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(3000, 10),
        runtime=minutes(20, 0.2),
    params:
        model=lambda wildcards: str(MODEL),
        code=code_of("prediction_report"),
    shell:
        "python -m bagflow.stages prediction_report --study {input.study:q} --model {params.model:q} "
        "--threads {threads} 2>&1 | tee {log:q}"
