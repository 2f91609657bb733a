from bagflow.study.ablation import AblationPlan

ABLATION = AblationPlan(plan)
ABLATION_TABLES = ["modules", "clustering", "clusters", "features"]


rule ablate:
    """Train one variant of DSMIRL on every fold."""
    input:
        rules.collect.output,
        rules.folds.output,
        variant_clusters,
        request=ablation_request("ablate-{variant}"),
    output:
        directory(STUDY / "work/ablation/{variant}"),
    log:
        STUDY / "logs/ablate-{variant}.log",
    wildcard_constraints:
        variant=r"[\w-]+",
    conda:
        ENVIRONMENT
    threads: training_threads
    resources:
        mem_mb=growing(5000, 24_000, of=largest_bag),
        runtime=minutes(60, 50),
        gpu=one_gpu,
    shell:
        "python -m bagflow.stages train {input.request:q} --threads {threads} "
        "--gpus {resources.gpu} 2>&1 | tee {log:q}"


rule ablation:
    """Compare DSMIRL's modules, clustering methods and numbers of clusters."""
    input:
        variant_fits,
        request=ablation_request("ablation"),
    output:
        report(STUDY / "ablation.html", caption="../report/ablation.rst", category="Ablation"),
        STUDY / "ablation/predictions.csv",
        STUDY / "ablation/metrics.csv",
        expand(STUDY / "ablation/{table}.{kind}", table=ABLATION_TABLES, kind=["csv", "svg"]),
    log:
        STUDY / "logs/ablation.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000, 200),
        runtime=minutes(20, 2),
    shell:
        "python -m bagflow.stages ablation {input.request:q} --threads {threads} 2>&1 | tee {log:q}"
