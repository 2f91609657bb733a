"""Every example in the README and the docs, in a folder that has the files that they speak of.

Python is run, a page's blocks in one namespace that starts with `bags`, `labels`, `patients` and `new_bags`.
YAML must be a valid config, and CSV a sheet. Commands are parsed by the program that they call, and
`bagflow predict`, `export` and `init` are run if their inputs are at hand.
"""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import typer
import yaml
from markdown_it import MarkdownIt
from snakemake.cli import get_argument_parser, parse_config

from bagflow.cli import app
from bagflow.cohort.rows import Issues, read_rows
from bagflow.config import load_config
from tests.stages.in_process import bagflow
from tests.workflow.studies import write_sheet, write_slide

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("config/*.md")])
SHELLS = ("sh", "bash", "shell")
TARGETS = set(re.findall(r"rule (\w+):", "".join(p.read_text() for p in ROOT.glob("workflow/**/[!.]*.smk"))))
TARGETS |= set(re.findall(r"rule (\w+):", (ROOT / "workflow/Snakefile").read_text()))


def pages_with(*languages):
    def blocks(page):
        tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
        return [
            token.content for token in tokens if token.type == "fence" and token.info.strip() in languages
        ]

    found = {str(page.relative_to(ROOT)): own for page in PAGES if (own := blocks(page))}
    return pytest.mark.parametrize("blocks", found.values(), ids=found)


@pytest.fixture(scope="module")
def desk(trained, tmp_path_factory):
    """results/colon, new/a.svs, new/b.svs, new/sheet.csv and a made-up musk1.csv."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(trained / "results", folder / "results")
    (folder / "new").mkdir()
    rows = [{"path": "a.svs", "label": "tumour"}, {"path": "b.svs", "label": "normal"}]
    for seed, row in enumerate(rows, 200):
        write_slide(folder / "new" / row["path"], seed, lesion=row["label"] == "tumour")
    write_sheet(folder / "new", rows)
    bags = np.arange(72) // 3
    values = np.random.default_rng(0).normal(bags[:, None] % 2, size=(72, 5))
    np.savetxt(folder / "musk1.csv", np.column_stack([bags % 2, bags, values]), "%g", ",")
    return folder


@pages_with("python")
def test_python(blocks, desk):
    bags = list(np.random.default_rng(0).normal(np.arange(12)[:, None, None] % 2, size=(12, 5, 4)))
    namespace = {"bags": bags, "labels": ["normal", "tumour"] * 6, "patients": range(12), "new_bags": bags}
    with chdir(desk):
        for block in blocks:
            exec(block, namespace)


@pages_with("yaml")
def test_yaml(blocks):
    for block in blocks:
        given = yaml.safe_load(block)
        options = {
            option.lstrip("-")
            for action in get_argument_parser()._actions
            for option in action.option_strings
        }
        if not given.keys() <= options:  # else it is part of a Snakemake profile
            load_config(given)


@pages_with("csv")
def test_csv(blocks, tmp_path):
    for block in blocks:
        (tmp_path / "sheet.csv").write_text(block, encoding="utf-8")
        assert read_rows(tmp_path / "sheet.csv", {}, findings := Issues())
        assert not findings.problems


@pages_with(*SHELLS)
def test_commands(blocks, desk):
    for line in "".join(blocks).replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        for command in " \0".join(words).replace("\0|", "\0&&").split(" \0&& \0"):
            with chdir(desk):
                check([word for word in command.split(" \0") if word])


def check(words):
    while words and re.match(r"[A-Z_]+=", words[0]):
        words = words[1:]
    match [Path(words[0]).name, *words[1:]] if words else []:
        case ["snakemake", *arguments] | ["bagflow", "run", *arguments]:
            check_snakemake(arguments)
        case ["bagflow", name, *arguments]:
            check_bagflow(name, arguments)
        case ["python", "-m", "bagflow", *arguments]:
            check(["bagflow", *arguments])
        case ["python", script, *_] if script.endswith(".py"):
            assert (ROOT / script).is_file()
        case ["make", *targets]:
            made = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert {target for target in targets if "=" not in target} <= set(made)


def check_snakemake(arguments):
    parsed = get_argument_parser().parse_args(arguments)
    assert {target for target in parsed.targets or () if "/" not in target} <= TARGETS
    load_config(parse_config(parsed.config))
    for word in arguments:
        assert not word.startswith(("workflow/", "config/")) or (ROOT / word).exists()


def check_bagflow(name, arguments):
    if name == "--help":
        return
    command = typer.main.get_command(app).commands[name]
    options, _, _ = command.make_parser(typer.Context(command)).parse_args(list(arguments))
    if options.get("snakemake"):
        check_snakemake(shlex.split(options["snakemake"]))
        return
    needed = [options.get("model"), options.get("study"), *(options.get("inputs") or ())]
    if name in ("predict", "export", "init") and all(Path(path).exists() for path in needed if path):
        bagflow(name, *arguments)
        if name == "init":
            shutil.rmtree(options["folder"])
