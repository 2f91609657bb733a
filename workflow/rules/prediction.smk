manifest = cache(frozen_manifest)
CONFIG, PATHS = manifest().config, manifest().paths
FOLDERS = SCORED = [PATHS.folder]
DEMO_COHORT = []
MODEL = Path(os.getenv("BAGFLOW_MODEL"))
status.report(folders=list(map(str, FOLDERS)))


envvars:
    "BAGFLOW_MODEL",


def scoring_models(wildcards):
    """A change of model starts a new generation, so its time says nothing."""
    return [ancient(MODEL / "model.json")]
