from bagflow.utils.files import digest

manifest = cache(frozen_manifest)
CONFIG, PATHS = manifest().config, manifest().paths
DEMO_COHORT = []
MODEL = Path(os.getenv("BAGFLOW_MODEL"))
MODEL_STAMP = digest([(file.name, file.stat().st_mtime_ns) for file in sorted(MODEL.iterdir())])


envvars:
    "BAGFLOW_MODEL",
