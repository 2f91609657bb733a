"""Time a whole study, and each thing that users do with it afterwards.

    python -m benchmarks.workflow SHEET SLIDE

SLIDE is predicted through the command and through Python. Each stage's baseline is the whole run.
"""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.measure import PYTHON, bagflow, seconds_by_rule, timed, workflow

MODEL = "results/s/models/ensemble"
IN_PYTHON = f"""
import sys
from bagflow import api
bag = api.extract(sys.argv[1], store="store")
api.heatmap(bag, api.Model("{MODEL}")).savefig("heatmap.jpg")
"""


def main(sheet: Path, slide: Path) -> None:
    sheet, slide = sheet.resolve(), slide.resolve()
    with TemporaryDirectory() as folder, chdir(folder):
        whole = workflow(samples=sheet)
        print(f"the whole run: {whole}")
        for rule, seconds in seconds_by_rule().items():
            print(f"  {rule}: {seconds:.1f} s, {seconds / whole.seconds:.0%}")
        print(*(line for line in Path("results/s/metrics.csv").read_text().split() if "auroc" in line))
        print(f"nothing to do: {workflow(samples=sheet)}")
        print(f"check: {workflow('check', samples=sheet)}")
        print(f"export: {bagflow('export', 'results/s', '--format', 'trident', '--out', 'exported')}")
        print(f"predict: {bagflow('predict', MODEL, slide, '--out', 'predicted')}")
        print(f"extract, predict and draw in Python: {timed(PYTHON, '-c', IN_PYTHON, slide)}")
        print(f"bagflow --help: {bagflow('--help').seconds:.2f} s")
        print(f"for comparison, importing torch and timm: {timed(PYTHON, '-c', 'import torch, timm')}")


if __name__ == "__main__":
    typer.run(main)
