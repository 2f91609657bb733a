"""The tutorial, followed as a reader would, and the examples of docs/python.md that use its study.

A `console` block's commands are run, and each line that it shows must be among those that they print. Times,
and whatever "..." stands for, may differ. Decimals may differ a little, as they do between processors.
A `yaml` block's keys are set in config.yaml, and a `pycon` block is a doctest.
"""

import doctest
import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import yaml
from markdown_it import MarkdownIt

from bagflow import api
from tests.stages.in_process import bagflow, read

DOCS = Path(__file__).parents[1] / "docs"
DECIMAL = r"-?\d+\.\d+(?:e-\d+)?"


def blocks(page):
    tokens = MarkdownIt().parse((DOCS / page).read_text(encoding="utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def matches(shown, printed):
    parts = re.split(rf"(\.\.\.|\d:\d\d:\d\d|{DECIMAL})", shown.strip())
    gaps = [f"({DECIMAL})" if re.fullmatch(DECIMAL, part) else ".*" for part in parts[1::2]]
    pattern = "".join(re.escape(text) + gap for text, gap in zip(parts[::2], [*gaps, ""], strict=True))
    decimals = [float(part) for part in parts[1::2] if re.fullmatch(DECIMAL, part)]
    found = re.fullmatch(pattern, printed.strip())
    return bool(found) and list(map(float, found.groups())) == pytest.approx(decimals, abs=0.06)


def differences(command, shown, folder):
    # Each job is a process, which should not compile bagflow again.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    printed = (done.stdout + done.stderr).splitlines()
    missing = [line for line in shown if line and not any(matches(line, each) for each in printed)]
    if missing or bool(done.returncode) != any("Must be mended" in line for line in shown):
        yield "\n".join([f"$ {command}", *printed, f"It ended with {done.returncode}, and lacks:", *missing])


def run_doctests(page, folder):
    text = "\n".join(content for language, content in blocks(page) if language == "pycon")
    with chdir(folder):
        result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page, page, 0))
    assert result.attempted
    assert not result.failed


def test_the_tutorial(tmp_path):
    """It is one test, so that the study runs once however the tests are spread over processes."""
    folder, wrong = tmp_path, []
    for language, content in blocks("tutorial.md"):
        if language == "yaml":
            config = yaml.safe_load((folder / "config.yaml").read_text()) | yaml.safe_load(content)
            (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        for step in re.split(r"^\$ ", content, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *shown = step.splitlines()
            if command.startswith("cd "):
                folder /= command.removeprefix("cd ")
            else:
                wrong += differences(command, shown, folder)
    assert not wrong, "\n\n".join(wrong)
    run_doctests("tutorial.md", folder)
    run_doctests("python.md", folder)
    assert_the_api_repeats_the_external_predictions(folder / "results/biopsies/targets/os")


def assert_the_api_repeats_the_external_predictions(target):
    bags = api.open_study(target / "external/north")
    for name, rows in read(target / "external/north/predictions.csv").groupby("model"):
        model = api.Model(target / "models" / name)
        np.testing.assert_allclose([model.predict(bag)["risk"] for bag in bags], rows["risk"], atol=1e-6)
        np.testing.assert_allclose([(bag.time, bag.event) for bag in bags], rows[["time", "event"]])


def test_the_example_replaces_nothing(tmp_path):
    (tmp_path / "patients.csv").write_text("mine")
    assert "exists already" in bagflow("init", tmp_path, "--example", fails=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("patients.csv", "mine")]


def test_only_times_and_last_digits_may_differ():
    assert matches("os: C-index 0.780 in 0:00:03, ...", "os: C-index 0.791 in 0:01:12, /a/b")
    assert not matches("os: C-index 0.780", "os: C-index 0.500")
    assert not matches("36 patients", "35 patients")
