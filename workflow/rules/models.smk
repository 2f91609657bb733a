wildcard_constraints:
    group="models|ablation",


if CONFIG.targets:

    rule shared_folds:
        """Write out the folds that the targets share."""
        input:
            DEMO_COHORT,
            lambda wildcards: PATHS.generation(manifest().generation),
        output:
            PATHS.table("folds"),
        log:
            text=PATHS.log("shared_folds"),
            journal=PATHS.journal("shared_folds"),
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            mem_mb=scaled(2000),
            runtime=minutes(10),
        params:
            dealt=lambda wildcards: str(manifest().dealt_folds),
        shell:
            "python -m bagflow.stages shared_folds --dealt {params.dealt:q} --out {output:q} "
            "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


rule folds:
    """Deal the patients into folds."""
    input:
        DEMO_COHORT,
        study=trainable_study,
    output:
        HERE.table("folds"),
    log:
        text=HERE.log("folds"),
        journal=HERE.journal("folds"),
    wildcard_constraints:
        folder=any_of(TRAINED),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000),
        runtime=minutes(10),
    params:
        evaluation=as_json(CONFIG.evaluation),
        max_excluded=CONFIG.max_excluded,
        shared=shared_folds,
        code=code_of("folds"),
    shell:
        "python -m bagflow.stages folds --study {input.study:q} --evaluation {params.evaluation:q} "
        "--max-excluded {params.max_excluded} --shared {params.shared:q} --out {output:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


rule cluster:
    """Cluster the encoder's features once, for frozen AIRS."""
    input:
        study=HERE.study,
    output:
        HERE.clusters,
    log:
        text=HERE.log("cluster"),
    benchmark:
        HERE.timing("cluster")
    wildcard_constraints:
        folder=any_of(TRAINED),
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=scaled(3000, 12_000, of=largest_bag),
        runtime=minutes(15, 1),
        gpu=one_gpu,
    params:
        airs=as_json(CONFIG.airs),
        device=CONFIG.device,
        code=code_of("cluster"),
    shell:
        "python -m bagflow.stages cluster --study {input.study:q} --airs {params.airs:q} "
        "--device {params.device} --out {output:q} --threads {threads} --gpus {resources.gpu} "
        "2>&1 | tee {log.text:q}"


rule train:
    """Train a group of models on a share of the folds, and predict what each fold held out."""
    input:
        DEMO_COHORT,
        frozen_clusters,
        study=HERE.study,
        folds=HERE.table("folds"),
    output:
        HERE.trained("{group}", "{part}of{parts}"),
    log:
        text=HERE.log("train-{group}-{part}of{parts}"),
    benchmark:
        HERE.timing("train-{group}-{part}of{parts}")
    wildcard_constraints:
        folder=any_of(TRAINED),
    conda:
        ENVIRONMENT
    threads: training_threads
    resources:
        mem_mb=training_memory,
        runtime=minutes(20, 10, of=training_load),
        gpu=one_gpu,
    params:
        models=lambda wildcards: to_json(models_of(wildcards)).decode(),
        training=as_json(CONFIG.training),
        validation=CONFIG.evaluation.validation,
        seed=CONFIG.evaluation.seed,
        device=CONFIG.device,
        code=training_code,
    shell:
        "python -m bagflow.stages train --study {input.study:q} --folds {input.folds:q} "
        "--part {wildcards.part} --parts {wildcards.parts} --models {params.models:q} "
        "--training {params.training:q} --seed {params.seed} --device {params.device} --out {output:q} "
        "--validation {params.validation} --threads {threads} --gpus {resources.gpu} 2>&1 | tee {log.text:q}"


rule gather:
    """Put one model's folds together."""
    input:
        study=HERE.study,
        fits=fits_of("models"),
    output:
        card=HERE.model("{model}") / "model.json",
        predictions=HERE.predictions("{model}"),
        instances=HERE.instances("{model}"),
    log:
        text=HERE.log("gather-{model}"),
        journal=HERE.journal("gather-{model}"),
    wildcard_constraints:
        folder=any_of(TRAINED),
        model=r"(?!clinical\b)\w+",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000, 50),
        runtime=minutes(10, 0.1),
    params:
        airs=as_json(CONFIG.airs),
        bag=CONFIG.bag,
        target=target_name,
        covariates=covariates,
        seed=CONFIG.evaluation.seed,
        code=code_of("gather"),
    shell:
        "python -m bagflow.stages gather --study {input.study:q} --fits {input.fits:q} "
        "--model {wildcards.model:q} --airs {params.airs:q} --bag {params.bag} --seed {params.seed} "
        "--target={params.target:q} --covariates {params.covariates:q} "
        "--journal {log.journal:q} "
        "--threads {threads} 2>&1 | tee {log.text:q}"


# Models that read covariates score no instances.
use rule gather as gather_clinical with:
    output:
        card=HERE.model("{model}") / "model.json",
        predictions=HERE.predictions("{model}"),
    wildcard_constraints:
        folder=any_of(TRAINED),
        model=r"(?:\w+\+)?clinical",
