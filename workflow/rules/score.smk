rule score:
    """Apply trained models to a cohort that they have not seen."""
    input:
        study=HERE.study,
        cards=scoring_models,
    output:
        HERE.table("predictions"),
        HERE.table("fold_predictions"),
    log:
        text=HERE.log("score"),
        journal=HERE.journal("score"),
    benchmark:
        HERE.timing("score")
    wildcard_constraints:
        folder=any_of(SCORED),
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=scaled(4000, 24_000, of=largest_bag),
        runtime=minutes(15, 2),
        gpu=one_gpu,
    params:
        name_models=PATHS.folder not in SCORED,
        device=CONFIG.device,
        code=code_of("score"),
    shell:
        "python -m bagflow.stages score --study {input.study:q} --cards {input.cards:q} "
        "--device {params.device} --name-models {params.name_models} "
        "--journal {log.journal:q} --threads {threads} --gpus {resources.gpu} "
        "2>&1 | tee {log.text:q}"
