"""Tiny cohorts, and the workflow run on them as a user runs it."""

import csv
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import yaml

from tests.slides.scenes import scene, write_svs

ROOT = Path(__file__).parents[2]
QUICK = {
    "study": "s",
    "samples": "sheet.csv",
    "models": ["dsmirl"],
    "evaluation": {"folds": 2},
    "training": {"epochs": 6},
}
LESION = (256, 256)


def write_slide(path, seed, lesion=False):
    """Four tiles of tissue. A lesion turns the first of them blue."""
    pixels = scene(size_um=(512, 512), seed=seed)
    if lesion:
        pixels[256:512, 256:512] = pixels[256:512, 256:512] * np.array([0.55, 0.6, 0.85])
    return write_svs(path, pixels)


def write_sheet(folder, rows):
    with (folder / "sheet.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, list({key: None for row in rows for key in row}))
        sheet.writeheader()
        sheet.writerows(rows)


def write_features(path, seed, shift=0.0, rows=6, width=8):
    """A feature file as CLAM writes it. Studies of these need no encoder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["features"] = np.random.default_rng(seed).normal(shift, 1, (rows, width)).astype(np.float32)
        file["coords"] = np.column_stack([np.arange(rows) * 256, np.zeros(rows, int)])


def write_feature_cohort(folder, count, inside="bags"):
    rows = [{"path": f"{inside}/{n}.h5", "label": "tumour" if n % 2 else "normal"} for n in range(count)]
    for number, row in enumerate(rows):
        write_features(folder / row["path"], number, number % 2)
    write_sheet(folder, rows)
    return rows


def write_cohort(folder, count):
    rows = [{"path": f"{n}.svs", "label": "tumour" if n % 2 else "normal"} for n in range(count)]
    for number, row in enumerate(rows):
        write_slide(folder / row["path"], number, lesion=number % 2)
    write_sheet(folder, rows)
    return rows


def command(folder, *arguments, **config):
    (folder / "study.yaml").write_text(yaml.safe_dump(QUICK | config))
    return [sys.executable, "-m", "bagflow", "run", *arguments, "--cores", "2", "--configfile", "study.yaml"]


def run(folder, *arguments, fails=False, **config):
    """What the terminal shows."""
    done = subprocess.run(
        command(folder, *arguments, **config),
        cwd=folder,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert bool(done.returncode) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def table(folder, name, study="s"):
    ids = dict.fromkeys(["sample_id", "patient_id", "bag_id"], str)
    return pd.read_csv(folder / "results" / study / name, dtype=ids, keep_default_na=False, na_values=[""])


def stores(folder):
    """Each finished store and when it was written."""
    return {
        (p.name, (p / "coords/zarr.json").stat().st_mtime_ns)
        for p in folder.glob("results/_store/features/*.zarr")
    }
