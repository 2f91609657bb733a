from bagflow.tables.plan import DEMO_FOLDER, FOLDER, benchmark_requests

BENCHMARKS = benchmark_requests(plan.config)
plan.requests.update({name: plan.files.add(name, wanted) for name, wanted in BENCHMARKS.items()})


rule benchmark_table:
    """Fetch or read one table of bags."""
    input:
        request=request("table-{table}"),
    output:
        FOLDER / "work/tables/{table}.npz",
    log:
        FOLDER / "logs/table-{table}.log",
    # A table that cannot be had is reported before any long job starts.
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=minutes(20),
    shell:
        "python -m bagflow.stages benchmark_table {input.request:q} --threads {threads} 2>&1 | tee {log:q}"


rule benchmark_score:
    """Cross-validate one family of methods on one table. One thread, so that reruns agree to the bit."""
    input:
        rules.benchmark_table.output,
        request=request("score-{table}-{family}"),
    output:
        FOLDER / "work/scores/{table}-{family}.json",
    log:
        FOLDER / "logs/score-{table}-{family}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=minutes(120),
    shell:
        "python -m bagflow.stages benchmark_score {input.request:q} --threads {threads} 2>&1 | tee {log:q}"


rule benchmarks:
    """Set every method's accuracy beside the published one."""
    input:
        BENCHMARKS["benchmarks"].scores,
        request=request("benchmarks"),
    output:
        multiext(str(FOLDER / "accuracy"), ".csv", ".md", ".png"),
        FOLDER / "provenance.json",
    log:
        FOLDER / "logs/summary.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=minutes(20),
    shell:
        "python -m bagflow.stages benchmark_summary {input.request:q} --threads {threads} 2>&1 | tee {log:q}"


rule demo_benchmark:
    """Compare a few methods on Musk1."""
    input:
        request=request("demo_benchmark"),
    output:
        DEMO_FOLDER / "accuracy.md",
    log:
        DEMO_FOLDER / "demo.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=minutes(20),
    shell:
        "python -m bagflow.stages benchmark_demo {input.request:q} --threads {threads} 2>&1 | tee {log:q}"
