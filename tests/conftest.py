import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.browser import browser, tab  # noqa: F401  fixtures

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # tests share their cores with the jobs that they start
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public slides, volumes, sheets and tables."""
    folder = os.environ.get("BAGFLOW_TEST_DATA")
    if not folder:
        pytest.skip("BAGFLOW_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def resnet_weights():
    """The published ResNet50."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("timm/resnet50.tv_in1k", "model.safetensors"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with twelve tiny slides, sheet.csv and a finished study in results/colon. Read only."""
    from tests.stages.in_process import run_study
    from tests.workflow.studies import write_cohort

    folder = tmp_path_factory.mktemp("trained")
    write_cohort(folder, 12)
    run_study(folder, until="draw")
    return folder
