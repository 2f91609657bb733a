from bagflow.config import RESULTS
from bagflow.tables.plan import demo_settings, scoring_jobs, table_names

BENCHMARKS, DEMO_BENCHMARK = RESULTS / "benchmarks", RESULTS / "demo/benchmarks"
DATASETS, SCORING_JOBS = table_names(CONFIG.benchmarks), scoring_jobs(CONFIG.benchmarks)


rule benchmark_table:
    """Fetch or read one table of bags."""
    output:
        BENCHMARKS / "work/tables/{table}.npz",
    log:
        BENCHMARKS / "logs/table-{table}.log",
    # A table that cannot be had is reported before any long job starts.
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000),
        runtime=minutes(20),
    params:
        dataset=lambda wildcards: DATASETS[wildcards.table],
        stamp=users_table,
        data=[str(CONFIG.benchmarks.data.expanduser())] if CONFIG.benchmarks.data else [],
        downloads=lambda wildcards: str(BENCHMARKS / "downloads"),
        code=code_of("benchmark_table"),
    shell:
        "python -m bagflow.stages benchmark_table --dataset={params.dataset:q} --data {params.data:q} "
        "--downloads {params.downloads:q} --out {output:q} --threads {threads} 2>&1 | tee {log:q}"


rule benchmark_score:
    """Cross-validate one family of methods on one table. One thread, so that reruns agree to the bit."""
    input:
        rules.benchmark_table.output,
    output:
        BENCHMARKS / "work/scores/{table}-{family}.json",
    log:
        BENCHMARKS / "logs/score-{table}-{family}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000),
        runtime=minutes(120),
    params:
        settings=lambda wildcards: SCORING_JOBS[wildcards.table, wildcards.family].model_dump_json(),
        runs=lambda wildcards: str(BENCHMARKS / "runs" / wildcards.table),
        code=code_of("benchmark_score"),
    shell:
        "python -m bagflow.stages benchmark_score --table {input:q} --settings {params.settings:q} "
        "--runs {params.runs:q} --out {output:q} --threads {threads} 2>&1 | tee {log:q}"


rule benchmarks:
    """Set every method's accuracy beside the published one."""
    input:
        [BENCHMARKS / f"work/scores/{table}-{family}.json" for table, family in SCORING_JOBS],
    output:
        multiext(str(BENCHMARKS / "accuracy"), ".csv", ".md", ".png"),
        provenance=BENCHMARKS / "provenance.json",
    log:
        text=BENCHMARKS / "logs/summary.log",
        journal=ResultPaths(BENCHMARKS).journal("benchmarks"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000),
        runtime=minutes(20),
    params:
        code=code_of("benchmarks"),
    shell:
        "python -m bagflow.stages benchmarks --scores {input:q} --out {output.provenance:q} "
        "--journal {log.journal:q} --threads {threads} 2>&1 | tee {log.text:q}"


rule demo_benchmark:
    """Compare a few methods on Musk1."""
    output:
        DEMO_BENCHMARK / "accuracy.md",
    log:
        DEMO_BENCHMARK / "demo.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(2000),
        runtime=minutes(20),
    params:
        settings=as_json(demo_settings(CONFIG.benchmarks)),
        code=code_of("demo_benchmark"),
    shell:
        "python -m bagflow.stages demo_benchmark --settings {params.settings:q} --out {output:q} "
        "--threads {threads} 2>&1 | tee {log:q}"
