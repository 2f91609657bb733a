"""Data flows one way: a module imports only from its own package, or from the layers before it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import bagflow

LAYERS = [
    "__init__ errors",
    "utils",
    "tasks",
    "cohort",
    "readers",
    "features datasets",
    "mil",
    "classic",
    "tables",
    "config",
    "study config_template",
    "evaluation",
    "inference",
    "training",
    "render",
    "viewer",
    "stages commands api",
    "cli",
    "__main__",
]
RANK = {package: rank for rank, layer in enumerate(LAYERS) for package in layer.split()}
ROOT = Path(bagflow.__file__).parent
FILES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")}


def imports_of(path):
    """Those inside functions count too. Those that only a type checker sees do not."""
    tree, names = ast.parse(path.read_text()), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    return {name.removeprefix("bagflow.") for name in names if name.startswith("bagflow.")} & FILES.keys()


IMPORTS = {module: imports_of(path) for module, path in FILES.items()}


def test_every_module_imports_only_from_the_layers_before_it():
    wrong = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        if (theirs := other.split(".")[0]) != (ours := module.split(".")[0]) and RANK[theirs] >= RANK[ours]
    ]
    assert wrong == []
    assert {module.split(".")[0] for module in FILES} <= RANK.keys()


def test_there_is_no_import_cycle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_each_stage_is_named_as_its_rule_and_imports_no_other():
    rules = "".join(path.read_text() for path in (ROOT.parents[1] / "workflow/rules").glob("*.smk"))
    for module, others in IMPORTS.items():
        if module.startswith("stages.") and not module.startswith("stages._"):
            name = module.removeprefix("stages.")
            assert f"rule {name}:" in rules or f"checkpoint {name}:" in rules
            assert not [other for other in others if other.startswith("stages.")]
