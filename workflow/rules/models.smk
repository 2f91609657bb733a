wildcard_constraints:
    group="models|ablation",


rule folds:
    """Deal the patients into folds."""
    input:
        study=trainable_study,
    output:
        PATHS.table("folds"),
    log:
        PATHS.log("folds"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=minutes(10),
    params:
        evaluation=as_json(CONFIG.evaluation),
        max_excluded=CONFIG.max_excluded,
        code=code_of("folds"),
    shell:
        "python -m bagflow.stages folds --study {input.study:q} --evaluation {params.evaluation:q} "
        "--max-excluded {params.max_excluded} --out {output:q} --threads {threads} 2>&1 | tee {log:q}"


rule cluster:
    """Cluster the encoder's features once, for frozen AIRS."""
    input:
        study=PATHS.study,
    output:
        PATHS.clusters,
    log:
        PATHS.log("cluster"),
    benchmark:
        PATHS.timing("cluster")
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=growing(3000, 12_000, of=largest_bag),
        runtime=minutes(15, 1),
        gpu=one_gpu,
    params:
        airs=as_json(CONFIG.airs),
        device=CONFIG.device,
        code=code_of("cluster"),
    shell:
        "python -m bagflow.stages cluster --study {input.study:q} --airs {params.airs:q} "
        "--device {params.device} --out {output:q} --threads {threads} --gpus {resources.gpu} "
        "2>&1 | tee {log:q}"


rule train:
    """Train a group of models on a share of the folds, and predict what each fold held out."""
    input:
        DEMO_COHORT,
        frozen_clusters,
        study=PATHS.study,
        folds=rules.folds.output,
    output:
        PATHS.trained("{group}", "{part}of{parts}"),
    log:
        PATHS.log("train-{group}-{part}of{parts}"),
    benchmark:
        PATHS.timing("train-{group}-{part}of{parts}")
    conda:
        ENVIRONMENT
    threads: training_threads
    resources:
        mem_mb=growing(5000, 24_000, of=largest_bag),
        runtime=minutes(20, 10, of=training_load),
        gpu=one_gpu,
    params:
        models=lambda wildcards: to_json(models_of(wildcards.group)).decode(),
        training=as_json(CONFIG.training),
        validation=CONFIG.evaluation.validation,
        seed=CONFIG.evaluation.seed,
        device=CONFIG.device,
        code=training_code,
    shell:
        "python -m bagflow.stages train --study {input.study:q} --folds {input.folds:q} "
        "--part {wildcards.part} --parts {wildcards.parts} --models {params.models:q} "
        "--training {params.training:q} --seed {params.seed} --device {params.device} --out {output:q} "
        "--validation {params.validation} --threads {threads} --gpus {resources.gpu} 2>&1 | tee {log:q}"


rule gather:
    """Put one model's folds together."""
    input:
        study=PATHS.study,
        fits=fits_of("models"),
    output:
        model=directory(PATHS.model("{model}")),
        predictions=PATHS.predictions("{model}"),
        instances=PATHS.instances("{model}"),
    log:
        PATHS.log("gather-{model}"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000, 50),
        runtime=minutes(10, 0.1),
    params:
        airs=as_json(CONFIG.airs),
        bag=CONFIG.bag,
        seed=CONFIG.evaluation.seed,
        code=code_of("gather"),
    shell:
        "python -m bagflow.stages gather --study {input.study:q} --fits {input.fits:q} "
        "--model {wildcards.model:q} --airs {params.airs:q} --bag {params.bag} --seed {params.seed} "
        "--threads {threads} 2>&1 | tee {log:q}"
