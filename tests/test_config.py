import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from bagflow.config import Config, load_config
from bagflow.config_template import commented, schema
from bagflow.errors import InputError

ROOT = Path(__file__).parents[1]


def test_the_shipped_config_and_schema_are_the_models():
    """If not, run `make config`."""
    assert (ROOT / "config/config.yaml").read_text() == commented(Config())
    assert (ROOT / "workflow/schemas/config.schema.json").read_text() == schema()
    assert load_config(yaml.safe_load(commented(Config()))) == Config()


@pytest.mark.parametrize("example", sorted(ROOT.glob("config/examples/*.yaml")), ids=lambda path: path.name)
def test_examples_are_valid(example):
    assert load_config(yaml.safe_load(example.read_bytes())) != Config()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"sampels": "a.csv"}, ["`samples`"]),
        ({"tiling": {"MPP": 1}}, ["`tiling.MPP`", "`mpp`"]),
        ({"tiling": {"mpp": -1}, "evaluation": {"fold": 3}}, ["`tiling.mpp`", "`folds`"]),
        ({"model": ["dsmirl"], "tiling": {"size": "big"}}, ["`models`", "`tiling.size`"]),
        ({"samples": "a.csv", "study": "Demo"}, ["reserved"]),
        ({"study": "../elsewhere"}, ["`study`"]),
        ({"tiling": {"mpp": "0,25"}}, ["`tiling.mpp`", "0,25"]),
    ],
)
def test_every_mistake_is_named_at_once(given, expected):
    with pytest.raises(InputError) as refusal:
        load_config(given)
    assert [part for part in expected if part not in str(refusal.value)] == []


def test_command_line_text_is_read_as_numbers():
    assert load_config({"tiling": {"size": "300", "mpp": "0.25"}}).tiling.size == 300


def test_a_study_is_named_after_its_sheet():
    assert Config(samples="/data/lung 2024/labels.v2.csv").folder == Path("results/lung_2024-labels.v2")


def test_planning_imports_nothing_heavy():
    heavy = {"torch", "sklearn", "pandas", "openslide"}
    code = f"import sys, bagflow.study.planning; print({heavy} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_both_environments_pin_every_dependency_alike():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    conda = yaml.safe_load((ROOT / "envs/environment.yaml").read_text())["dependencies"][-1]["pip"]
    assert [pin.split("==")[0] for pin in conda] == [re.split("[<>=]", name)[0].lower() for name in wanted]
    assert set(conda) <= set((ROOT / "envs/pinned.txt").read_text().splitlines())


def test_an_unknown_key_gets_a_hint_only_if_there_is_a_likely_one():
    for key, hint in (("task", "it belongs inside `targets`"), ("colour", "Correct or remove it")):
        with pytest.raises(InputError, match=hint):
            load_config({key: 1})
