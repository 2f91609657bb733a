"""The variants of DSMIRL that the ablation trains. Importing this does not load torch."""

from functools import cached_property
from pathlib import Path
from typing import get_args

from bagflow.mil.catalogue import MODELS
from bagflow.mil.settings import Airs, Clustering
from bagflow.stages import requests
from bagflow.study.manifest import Plan
from bagflow.utils.settings import Settings

CLUSTER_COUNTS = (1, 2, 3, 4, 6, 8)
FINDS_ITS_OWN_COUNT = ("meanshift", "dbscan")
CLUSTERING_TITLES = {"kmeans": "k-means", "meanshift": "Mean shift", "dbscan": "DBSCAN"}


class Comparison(Settings):
    """One table of the ablation."""

    rows: dict[str, str]
    """Each row's variant, by its title."""
    reference: str
    """The variant that the others are tested against."""


class Ablation(Settings):
    folder: Path
    comparisons: dict[str, Comparison]
    fits: dict[str, tuple[Path, ...]]
    """The folders that hold each variant's folds."""
    seed: int
    annotations: str
    """Changes when an annotation file does."""


def variant_name(airs: Airs) -> str:
    """Settings that give the same model have the same name."""
    method = [] if airs.clusters == 1 else [airs.clustering]
    count = [] if method and airs.clustering in FINDS_ITS_OWN_COUNT else [f"k{airs.clusters}"]
    return "-".join([airs.pooling, *method, *count]) + "-frozen" * (airs.features == "frozen")


def ablations(airs: Airs, clusters: int) -> dict[str, tuple[Airs, dict[str, Airs]]]:
    """Each table's reference, and its rows by title. A row differs from the reference in one respect."""
    full = _changed(airs, clusters=clusters, features="learned", pooling="dual")
    counted = _changed(full, clustering="spectral") if full.clustering in FINDS_ITS_OWN_COUNT else full
    modules = {
        "Baseline": _changed(full, pooling="label", clusters=1),
        "+ AIRS": _changed(full, pooling="label"),
        "+ AIRS + MIRL": full,
    }
    methods = {
        CLUSTERING_TITLES.get(name, name.capitalize()): _changed(full, clustering=name)
        for name in get_args(Clustering)
    }
    counts = {str(count): _changed(counted, clusters=count) for count in sorted({*CLUSTER_COUNTS, clusters})}
    return {
        "modules": (full, modules),
        "clustering": (full, methods),
        "clusters": (counted, counts),
        "features": (full, {"Learned": full, "Frozen": _changed(full, features="frozen")}),
    }


def _changed(airs: Airs, **changes: object) -> Airs:
    return airs.model_copy(update=changes)


class AblationPlan:
    """Like the study's own plan, it reads the sheet only when it must."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        if not plan.is_demo or plan.sheet.exists():
            self.requests  # noqa: B018  Snakemake lists a folder once, so write them before it does.

    @cached_property
    def requests(self) -> dict[str, str]:
        plan = self._plan
        wanted: dict[str, Settings] = {"ablation": self.summary}
        for name, airs in self.variants.items():
            wanted[f"ablate-{name}"] = requests.Train(
                folder=plan.folder,
                name=name,
                model="dsmirl",
                code=MODELS.digest("dsmirl"),
                training=plan.config.training,
                airs=airs,
                seed=plan.config.evaluation.seed,
                device=plan.config.device,
                folds=tuple(plan.folds),
                output=self._output(name),
            )
        return {name: plan.files.add(name, request) for name, request in wanted.items()}

    @cached_property
    def variants(self) -> dict[str, Airs]:
        return {variant_name(airs): airs for _, rows in self._tables.values() for airs in rows.values()}

    @cached_property
    def summary(self) -> Ablation:
        plan = self._plan
        fits = {name: (self._output(name),) for name in self.variants} | self._trained_by_the_study()
        comparisons = {
            table: Comparison(
                rows={title: variant_name(airs) for title, airs in rows.items()},
                reference=variant_name(reference),
            )
            for table, (reference, rows) in self._tables.items()
        }
        evaluate = requests.Evaluate.load(Path(plan.sample_requests["evaluate"]))
        return Ablation(
            folder=plan.folder,
            comparisons=comparisons,
            fits={name: fits[name] for name in self.variants},
            seed=evaluate.seed,
            annotations=evaluate.annotations,
        )

    @cached_property
    def _clusters(self) -> int:
        return self._plan.intake.study.preprocessing.clusters(self._plan.config.airs)

    @cached_property
    def _tables(self) -> dict[str, tuple[Airs, dict[str, Airs]]]:
        return ablations(self._plan.config.airs, self._clusters)

    def _trained_by_the_study(self) -> dict[str, tuple[Path, ...]]:
        plan = self._plan
        own = variant_name(_changed(plan.config.airs, clusters=self._clusters))
        return {own: plan.fits("dsmirl")} if "dsmirl" in plan.models else {}

    def _output(self, variant: str) -> Path:
        return self._plan.folder / "work" / "ablation" / variant
