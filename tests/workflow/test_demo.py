"""The README's first command."""

import subprocess
import sys

from tests.workflow.studies import table


def test_the_demo_finds_the_tumour_and_shows_survival_in_a_few_lines(tmp_path):
    terminal = subprocess.check_output([sys.executable, "-m", "bagflow", "run"], cwd=tmp_path, text=True)
    assert len(terminal.splitlines()) <= 40
    metrics = table(tmp_path, "metrics.csv", "demo").set_index(["model", "metric"])["value"]
    assert metrics.index[0] == ("ensemble", "auroc")
    assert (
        min(metrics[model, name] for model in ("ensemble", "dsmirl") for name in ("auroc", "tile_auroc"))
        > 0.9
    )
    assert len(list(tmp_path.glob("results/demo/heatmaps/dsmirl/*.jpg"))) == 30
    assert table(tmp_path, "targets/survival/metrics.csv", "demo")["metric"][0] == "c_index"
    assert f"{tmp_path}/results/demo/targets/survival/report.html" in terminal
