import re
import subprocess
import sys
from pathlib import Path

from bagflow.mil.catalogue import MODELS, Catalogue
from bagflow.tasks import Regression, Survival

MANUAL = Path(__file__).parents[2] / "docs" / "models.md"
WITH_A_NEW_FILE = """
import sys
from bagflow.mil import models
models.__path__.append(sys.argv[1])

from bagflow.config import load_config
assert load_config({"models": ["logsumexp"]}).models == ["logsumexp"]
assert "torch" not in sys.modules

from bagflow.mil.catalogue import MODELS
model = MODELS["logsumexp"](validation=0, learning_rate=0.01).fit([[[0], [0]], [[0], [9]]], [0, 1])
assert model.predict([[[9], [0]], [[0], [0]]]).tolist() == [1, 0]
"""


def test_the_papers_models_are_listed():
    assert {"max", "mean", "attmil", "dsmil", "clam_sb", "clam_mb", "transmil", "dsmirl"} <= set(MODELS)
    assert "minet" not in MODELS


def test_another_package_adds_a_model_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "lab_model.py").write_text(
        "import not_installed\nINFO = ModelInfo(title='Ours', tasks=('survival',))\nMODEL = None\n"
    )
    (metadata := tmp_path / "lab-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[bagflow.models]\nours = lab_model\n")
    monkeypatch.syspath_prepend(tmp_path)
    info = Catalogue().info("ours+clinical")
    assert (info.title, info.parts, info.has_instances) == ("Ours + clinical", ("ours", "clinical"), False)
    assert info.supports(Survival())
    assert not info.supports(Regression())


def test_covariates_add_the_clinical_and_the_joint_model():
    assert MODELS.of_study(["max", "mean", "max"], has_covariates=False) == ["max", "mean"]
    assert MODELS.of_study(["clinical", "max"], has_covariates=True) == ["clinical", "max", "max+clinical"]


def test_the_manuals_example_adds_a_model_in_one_file(tmp_path):
    example = re.search(r"```python\n(# logsumexp.py.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "logsumexp.py").write_text(example[1])
    subprocess.run([sys.executable, "-c", WITH_A_NEW_FILE, tmp_path], check=True)
