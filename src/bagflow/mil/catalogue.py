"""The models that a config can name, and what each declares about itself.

A model is a module that sets MODEL: a file in models/, under the file's name, or a module that another
package lists in the entry-point group `bagflow.models`. Its source is read and not imported, so that the
workflow can check a config without waiting for torch.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bagflow.mil import models
from bagflow.tasks import Task
from bagflow.utils.files import digest

ENTRY_POINTS = "bagflow.models"
CLINICAL = "clinical"
JOINT_SUFFIX = f"+{CLINICAL}"


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """What a model's file may declare as `INFO = ModelInfo(...)`, with literal values."""

    title: str = ""
    """How reports name it. By default, its name."""
    method: str = ""
    """A sentence for a paper's methods that spells out its name, cites it, and says what it does."""
    is_baseline: bool = False
    """Whether reports show it as the model to beat."""
    section: str | None = None
    """The section of the config that holds its own settings."""
    learns_attention: bool = True
    """False if it weighs its instances alike by design."""
    tasks: tuple[str, ...] | None = None
    """The kinds of task that it can take. By default, all."""
    parts: tuple[str, ...] = ()
    """The models that it combines. Of a joint model, the image model and then the clinical one."""
    reads_images: bool = True
    """Whether it reads the features of instances."""
    reads_covariates: bool = False

    @property
    def has_instances(self) -> bool:
        """Whether a study writes its instances and heatmaps."""
        return self.reads_images and not self.reads_covariates

    def supports(self, task: Task) -> bool:
        return self.tasks is None or task.kind in self.tasks


class Catalogue(Mapping[str, type[Any]]):
    """The models of images, by name. `info` also knows `clinical` and `<model>+clinical`."""

    def info(self, name: str) -> ModelInfo:
        if name == CLINICAL:
            return ModelInfo(
                title="Clinical",
                method="The clinical model was a ridge-penalised model of the covariates alone.",
                learns_attention=False,
                reads_images=False,
                reads_covariates=True,
            )
        if name.endswith(JOINT_SUFFIX):
            image_model = name.removesuffix(JOINT_SUFFIX)
            info = self.info(image_model)
            joint: dict[str, Any] = {"parts": (image_model, CLINICAL), "learns_attention": False}
            method = "The joint model was a weighted sum of the image model's score and the clinical model's."
            joint |= {"method": method, "is_baseline": False}
            return replace(info, title=f"{info.title} + clinical", reads_covariates=True, **joint)
        declared = _assignments(self._file(name)).get("INFO")
        keywords = declared.keywords if isinstance(declared, ast.Call) else []
        info = ModelInfo(**{str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords})
        return replace(info, title=info.title or name)

    def title(self, name: str) -> str:
        """Return a model's title. Any other name, such as an ablation variant's, is its own title."""
        return self.info(name).title if name in self.names else name

    @property
    def names(self) -> list[str]:
        """Every name that a config may list."""
        return [*self, CLINICAL, *(name + JOINT_SUFFIX for name in self)]

    def of_study(self, listed: Sequence[str], has_covariates: bool) -> list[str]:
        """Return a study's models. Covariates add the clinical one, and its join with the first of images."""
        joint = [name + JOINT_SUFFIX for name in listed if name in self][:1]
        return list(dict.fromkeys([*listed, *([CLINICAL, *joint] if has_covariates else [])]))

    def digest(self, name: str) -> str:
        """Return a hash that changes with any code that trains this model."""
        image_model = name.removesuffix(JOINT_SUFFIX)
        return digest(self._shared_code, image_model in self and self._source(image_model))

    def __getitem__(self, name: str) -> type[Any]:
        model: type[Any] = import_module(self._modules[name]).MODEL
        return model

    def __contains__(self, name: object) -> bool:
        return name in self._modules

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)

    @cached_property
    def _modules(self) -> dict[str, str]:
        files = sorted(file for folder in models.__path__ for file in Path(folder).glob("[a-z]*.py"))
        built_in = {f.stem: f"{models.__name__}.{f.stem}" for f in files if "MODEL" in _assignments(f)}
        return {entry.name: entry.module for entry in entry_points(group=ENTRY_POINTS)} | built_in

    @cached_property
    def _shared_code(self) -> str:
        packages = (Path(__file__).parents[1] / name for name in ("mil", "tasks"))
        return digest(
            [file.read_text("utf-8") for folder in packages for file in sorted(folder.rglob("*.py"))]
        )

    def _file(self, name: str) -> Path:
        spec = find_spec(self._modules[name])
        if not (spec and spec.origin):
            raise ModuleNotFoundError(
                f"the model `{name}` names {self._modules[name]}, which is not installed"
            )
        return Path(spec.origin)

    def _source(self, name: str) -> str:
        return self._file(name).read_text("utf-8")


@cache
def _assignments(file: Path) -> dict[str, ast.expr | None]:
    """Return what a file assigns to each name at its top level."""
    return {
        ast.unparse(target): node.value
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
    }


MODELS = Catalogue()
