report: "../report/workflow.rst"


TABLES = ["metrics", "metrics_by_repeat", "metrics_by_fold", "metrics_by_site", "comparisons"]
FIGURES = ["roc", "precision_recall", "calibration", "confusion", "comparison", "training"]
ABLATION_TABLES = ["modules", "clustering", "clusters", "features"]


rule evaluate:
    """Measure the held-out predictions."""
    input:
        DEMO_COHORT,
        expand(rules.gather.output, model=MODELS),
        study=PATHS.study,
    output:
        PATHS.table("predictions"),
        PATHS.table("collapses"),
        report(
            expand(PATHS.table("{table}"), table=TABLES), caption="../report/metrics.rst", category="Tables"
        ),
    log:
        PATHS.log("evaluate"),
    benchmark:
        PATHS.timing("evaluate")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000, 200),
        runtime=minutes(20, 0.5),
    params:
        models=MODELS,
        seed=CONFIG.evaluation.seed,
        annotations=annotations,
        code=code_of("evaluate"),
    shell:
        "python -m bagflow.stages evaluate --study {input.study:q} --models {params.models:q} "
        "--seed {params.seed} --threads {threads} 2>&1 | tee {log:q}"


rule masks:
    """Show every tissue mask, worst first. Needs no features."""
    input:
        DEMO_COHORT,
        shards_done("tile"),
    output:
        page=PATHS.page("masks"),
        cards=PATHS.mask_cards,
    log:
        PATHS.log("masks"),
    benchmark:
        PATHS.timing("masks")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000, 10),
        runtime=minutes(15, 0.5),
    params:
        planned=planned_study,
        code=code_of("masks"),
    shell:
        "python -m bagflow.stages masks --planned {params.planned:q} --out {output.page:q} "
        "--threads {threads} 2>&1 | tee {log:q}"


rule report:
    """Write the report."""
    input:
        rules.evaluate.output,
        rules.masks.output,
        expand(rules.draw.output, model=MODELS),
        study=PATHS.study,
    output:
        report(PATHS.page("report"), caption="../report/report.rst", category="Results"),
        PATHS.methods,
        report(
            expand(PATHS.figure("{figure}", "{kind}"), figure=FIGURES, kind=["svg", "csv"]),
            caption="../report/figure.rst",
            category="Figures",
        ),
    log:
        PATHS.log("report"),
    benchmark:
        PATHS.timing("report")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(3000, 10),
        runtime=minutes(20, 0.2),
    params:
        config=as_json(CONFIG),
        code=code_of("report"),
    shell:
        "python -m bagflow.stages report --study {input.study:q} --config {params.config:q} "
        "--threads {threads} 2>&1 | tee {log:q}"


rule ablation:
    """Compare DSMIRL's modules, clustering methods and numbers of clusters."""
    input:
        DEMO_COHORT,
        study=PATHS.study,
        fits=fits_of("ablation"),
    output:
        report(PATHS.page("ablation"), caption="../report/ablation.rst", category="Ablation"),
        expand(PATHS.figure("{table}", "csv", "ablation"), table=["predictions", "metrics"]),
        expand(PATHS.figure("{table}", "{kind}", "ablation"), table=ABLATION_TABLES, kind=["csv", "svg"]),
    log:
        PATHS.log("ablation"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000, 200),
        runtime=minutes(20, 2),
    params:
        config=as_json(CONFIG),
        annotations=annotations,
        code=code_of("ablation"),
    shell:
        "python -m bagflow.stages ablation --study {input.study:q} --fits {input.fits:q} "
        "--config {params.config:q} --threads {threads} 2>&1 | tee {log:q}"
