"""`bagflow run`: Snakemake with the folder's config and all its cores, and a short account of the work."""

import json
import os
import re
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NoReturn

from bagflow.commands.terminal import Terminal
from bagflow.utils import status

TARGETS = {
    "all": "the models, heatmaps and report (the default)",
    "check": "list every problem and estimate the hours, without encoding",
    "masks": "masks.html, to look at before a long run",
    "features": "the features and samples.csv; needs no labels",
    "evaluate": "the models, their predictions and the metrics",
    "heatmaps": "the heatmaps and the files for QuPath",
    "ablation": "the DSMIRL paper's ablations",
    "benchmarks": "the papers' tables on Musk and the animal sets",
}
HELP = """Usage: bagflow run [TARGET]... [OPTIONS]

  Run the study that config.yaml in this folder describes, on all cores. With no config, run the demo.

Targets:
{targets}

Options:
  --configfile FILE     Use this config, in place of config.yaml.
  --config KEY=VALUE    Change a key for this run.
  --cores N             Use only this many cores.
  --profile DIR         Run on a cluster, as in --profile profiles/slurm.
  -n, --dry-run         Show the jobs, and run none.
  --verbose             Show Snakemake's own output.

Every other argument goes to Snakemake. `snakemake --help` lists them."""
ASKS_A_QUESTION = re.compile(
    r"-[a-z]*n[a-z]*|-[lSDv]|--(dry-?run|(d3)?dag|rulegraph|filegraph|lint|list.*|(detailed-)?summary|report"
    r"|unlock|version|cleanup-.*|delete-.*|archive|containerize|print-compilation|generate-unit-tests)(=.*)?"
)
"""With these options Snakemake runs no job, and its own output is the answer."""
CHOOSES_CORES = re.compile(r"-[cje]\w*|--(cores|jobs|profile|workflow-profile|executor)(=.*)?")
POLL_SECONDS = 0.1
ERROR_LINES = 15


def workflow_root() -> Path:
    """Return the folder that holds workflow/ and config/: inside a wheel, or the checkout."""
    package = Path(__file__).parents[1]
    return package / "_bundle" if (package / "_bundle").is_dir() else package.parents[1]


def run_study(given: Sequence[str]) -> NoReturn:
    if {"-h", "--help"} & set(given):
        print(HELP.format(targets="\n".join(f"  {name:<22}{does}" for name, does in TARGETS.items())))
        sys.exit()
    arguments = _targets_first(given)
    options = _options(arguments)
    if not options.configfile and (config := options.directory / "config.yaml").is_file():
        arguments, options.configfile = _with(arguments, "--configfile", str(config)), [config]
    if options.configfile:
        from bagflow.config import read_yaml

        for file in options.configfile:
            read_yaml(file)
    run_snakemake("Snakefile", arguments)


def run_snakemake(snakefile: str, arguments: list[str]) -> NoReturn:
    if not any(map(CHOOSES_CORES.fullmatch, arguments)) and "SNAKEMAKE_PROFILE" not in os.environ:
        arguments = _with(arguments, "--cores", "all")
    # A killed job may always run again: results are renamed into place, and finished work is kept.
    command = [sys.executable, "-m", "snakemake", "--rerun-incomplete"]
    command += ["-s", str(workflow_root() / "workflow" / snakefile)]
    command += [argument for argument in arguments if argument != "--verbose"]
    if "--verbose" in arguments or any(map(ASKS_A_QUESTION.fullmatch, arguments)):
        os.execv(sys.executable, command)

    directory = _options(arguments).directory.absolute()
    log = directory / ".snakemake" / "log" / f"bagflow-{datetime.now():%Y-%m-%dT%H%M%S.%f}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    events = log.with_suffix(".status")
    with log.open("w") as output, events.open("w+", encoding="utf-8") as file, Terminal() as terminal:
        environment = os.environ | {status.VARIABLE: str(events)}
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        # The terminal sends Ctrl-C to Snakemake too, which then stops its jobs.
        signal.signal(signal.SIGINT, lambda *_: terminal.interrupt())
        signal.signal(signal.SIGTERM, lambda *_: process.send_signal(signal.SIGINT))
        for event in _follow(file, process):
            terminal.show(event)
    events.unlink()
    if process.returncode:
        sys.exit(terminal.failure(log) or _snakemakes_error(log))
    os.chdir(directory)
    terminal.close()
    sys.exit()


def _options(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser(prog="bagflow run", add_help=False, allow_abbrev=False, usage="see --help")
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path)
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    return parser.parse_known_args(arguments)[0]


def _targets_first(arguments: Sequence[str]) -> list[str]:
    """Snakemake would take a target that follows `--configfile FILE` for another file."""
    targets, others, option = list[str](), list[str](), None
    for argument in arguments:
        option = argument if argument.startswith("-") else option
        follows_values = option in ("--configfile", "--configfiles", "--config", "-C") and others[-1:] != [
            option
        ]
        is_target = argument in TARGETS or re.fullmatch(r"results/[^=]*(?<!\.yaml)(?<!\.json)", argument)
        (targets if follows_values and is_target else others).append(argument)
    return [*targets, *others]


def _with(arguments: list[str], *option: str) -> list[str]:
    """Add an option where it cannot swallow a target."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], *option, *arguments[end:]]


def _follow(file: IO[str], process: "subprocess.Popen[bytes]") -> Iterator[dict[str, Any]]:
    unread, running = "", True
    while running:
        with suppress(subprocess.TimeoutExpired):
            running = process.wait(POLL_SECONDS) is None
        *lines, unread = (unread + file.read()).split("\n")
        for line in lines:
            with suppress(ValueError):  # two nodes may have written at once
                yield json.loads(line)


def _snakemakes_error(log: Path) -> str:
    """No job gave a reason, so Snakemake refused to start, or a job was killed."""
    lines = [line for line in log.read_text(errors="replace").splitlines() if line.strip()]
    first = next((n for n, line in enumerate(lines) if re.match(r"\w*(Error|Exception)|.*: error:", line)), 0)
    return "\n".join([*lines[first:][:ERROR_LINES], f"Snakemake's whole output is in {log}"])
