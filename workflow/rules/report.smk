report: "../report/workflow.rst"


TABLES = ["metrics", "metrics_by_repeat", "metrics_by_fold", "metrics_by_site", "comparisons"]
ABLATION_TABLES = ["modules", "clustering", "clusters", "features"]


rule measure:
    """Measure the held-out predictions."""
    input:
        DEMO_COHORT,
        predictions,
        study=HERE.study,
    output:
        HERE.table("predictions"),
        HERE.table("collapses"),
        report([HERE.table(name) for name in TABLES], caption="../report/metrics.rst", category="Tables"),
    log:
        text=HERE.log("measure"),
        journal=HERE.journal("measure"),
    benchmark:
        HERE.timing("measure")
    wildcard_constraints:
        folder=any_of(TRAINED),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000, 200),
        runtime=minutes(20, 0.5),
    params:
        models=models,
        seed=CONFIG.evaluation.seed,
        annotations=annotations,
        code=code_of("measure"),
    shell:
        "python -m bagflow.stages measure --study {input.study:q} --models {params.models:q} "
        "--seed {params.seed} --journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


rule masks:
    """Show every tissue mask, worst first. Needs no features."""
    input:
        DEMO_COHORT,
        shards_done("tile"),
    output:
        page=PATHS.page("masks"),
        cards=PATHS.mask_cards,
    log:
        text=PATHS.log("masks"),
        journal=PATHS.journal("masks"),
    benchmark:
        PATHS.timing("masks")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000, 10),
        runtime=minutes(15, 0.5),
    params:
        planned=planned_study,
        code=code_of("masks"),
    shell:
        "python -m bagflow.stages masks --planned {params.planned:q} --out {output.page:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


rule external_report:
    """Measure every model on an external cohort, and write that cohort's report."""
    input:
        DEMO_COHORT,
        predictions,
        HERE.heatmaps_done,
        lambda wildcards: trained_in(wildcards).table("metrics"),
        rules.masks.output,
        trained=lambda wildcards: trained_in(wildcards).study,
        study=HERE.study,
    output:
        HERE.page("report"),
    log:
        text=HERE.log("external_report"),
        journal=HERE.journal("external_report"),
    wildcard_constraints:
        folder=any_of(SCORED),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(3000, 200),
        runtime=minutes(20, 0.5),
    params:
        config=as_json(CONFIG),
        annotations=annotations,
        models=models,
        code=code_of("external_report"),
    shell:
        "python -m bagflow.stages external_report --study {input.study:q} --trained {input.trained:q} "
        "--models {params.models:q} --config {params.config:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


rule report:
    """Write the report of a study, or of one of its targets."""
    input:
        rules.measure.output,
        HERE.heatmaps_done,
        rules.masks.output,
        external_results,
        [PATHS.study, PATHS.table("folds")],
        study=HERE.study,
    output:
        report(HERE.page("report"), caption="../report/report.rst", category="Results"),
        HERE.methods,
    log:
        text=HERE.log("report"),
        journal=HERE.journal("report"),
    benchmark:
        HERE.timing("report")
    wildcard_constraints:
        folder=any_of(TRAINED),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(3000, 10),
        runtime=minutes(20, 0.2),
    params:
        config=lambda wildcards: config_of(wildcards).model_dump_json(),
        code=code_of("report"),
    shell:
        "python -m bagflow.stages report --study {input.study:q} --config {params.config:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


if CONFIG.targets:

    rule overview:
        """Sum up the targets on one page."""
        input:
            expand(rules.report.output, folder=TRAINED),
            study=PATHS.study,
        output:
            report(PATHS.page("report"), caption="../report/report.rst", category="Results"),
        log:
            text=PATHS.log("overview"),
            journal=PATHS.journal("overview"),
        conda:
            ENVIRONMENT
        resources:
            mem_mb=scaled(3000),
            runtime=minutes(20),
        params:
            config=as_json(CONFIG),
            code=code_of("overview"),
        shell:
            "python -m bagflow.stages overview --study {input.study:q} --config {params.config:q} "
            "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


rule compare_variants:
    """Compare DSMIRL's modules, clustering methods and numbers of clusters."""
    input:
        DEMO_COHORT,
        study=HERE.study,
        fits=fits_of("ablation"),
    output:
        report(HERE.page("ablation"), caption="../report/ablation.rst", category="Ablation"),
        [HERE.figure(name, "csv", "ablation") for name in ("predictions", "metrics", *ABLATION_TABLES)],
    log:
        text=HERE.log("compare_variants"),
        journal=HERE.journal("compare_variants"),
    wildcard_constraints:
        folder=any_of(TRAINED),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000, 200),
        runtime=minutes(20, 2),
    params:
        config=as_json(CONFIG),
        annotations=annotations,
        code=code_of("compare_variants"),
    shell:
        "python -m bagflow.stages compare_variants --study {input.study:q} --fits {input.fits:q} "
        "--config {params.config:q} --journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"
