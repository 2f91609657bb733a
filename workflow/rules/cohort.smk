if GENERATES_COHORT:

    checkpoint demo:
        """Generate a synthetic cohort."""
        output:
            directory(CONFIG.sheet.parent),
        log:
            PATHS.log("demo"),
        localrule: True
        conda:
            ENVIRONMENT
        threads: many_threads
        resources:
            mem_mb=4000,
        params:
            kind=CONFIG.demo,
        shell:
            "python -m bagflow.stages demo --kind {params.kind} --out {output:q} --threads {threads} "
            "2>&1 | tee {log:q}"


rule check:
    """List every problem, and estimate the run, without encoding anything."""
    input:
        DEMO_COHORT,
    log:
        PATHS.log("check"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: many_threads
    resources:
        mem_mb=4000,
    params:
        manifest=lambda wildcards: manifest() and os.getenv(MANIFEST_VARIABLE),
    shell:
        "python -m bagflow.stages check --manifest {params.manifest:q} --threads {threads} "
        "2>&1 | tee {log:q}"
