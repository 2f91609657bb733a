"""The default models on real patients, through `bagflow run`, beside scikit-learn on the same folds.

    python -m benchmarks.real_patients DATA OUT [STUDY ...] [--repeats 3]

DATA holds the folders lung, stad, kirc and needle (see docs/results.md). Each has feature files, `sheet.csv`
(path, patient_id, label), `slides.csv` (the same without labels) and TCGA's `clinical.csv`.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bagflow import api

POSITIVE = {"lung": "LUSC", "stad": "MSI", "kirc": "high", "needle": "positive"}
SURVIVAL = {"task": "survival", "time": "OS.time", "event": "OS", "unit": "days", "horizon": 1095}
GRADE = {
    "task": "ordinal",
    "column": "histological_grade",
    "classes": ["G1", "G2", "G3", "G4"],
    "missing": ["GX"],
}
COVARIATES = ["age_at_initial_pathologic_diagnosis", "gender", "ajcc_pathologic_tumor_stage"]
TARGETS = {"kirc-survival": SURVIVAL, "kirc-grade": GRADE, "lung-survival": SURVIVAL}
SHOWN = [
    "auroc",
    "calibration_slope",
    "observed_expected",
    "sensitivity",
    "specificity",
    "c_index",
    "spearman",
    "kappa",
]


def config_of(study, data, repeats):
    folder = data / study.partition("-")[0]
    config = {
        "study": study,
        "models": ["ensemble", "dsmirl", "linear", "attmil"],
        "evaluation": {"repeats": repeats},
    }
    if study in POSITIVE:
        config["evaluation"]["sensitivity"] = 0.95  # which changes the calls, and no probability
        return config | {"samples": str(folder / "sheet.csv"), "positive": POSITIVE[study]}
    return config | {
        "samples": str(folder / "slides.csv"),
        "clinical": {"path": str(folder / "clinical.csv"), "patient_id": "bcr_patient_barcode"},
        "targets": {"outcome": TARGETS[study]},
        "covariates": COVARIATES if TARGETS[study] is SURVIVAL else [],
    }


def run(target, config, out, cores):
    """Return the CPU seconds of one workflow run."""
    (file := out / f"{config['study']}.json").write_text(json.dumps(config))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [
        sys.executable,
        "-m",
        "bagflow",
        "run",
        target,
        "--cores",
        str(cores),
        "--configfile",
        file.name,
    ]
    with file.with_suffix(".log").open("a") as log:
        subprocess.run(command, cwd=out, stdout=log, stderr=log, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def baseline_auroc(results, positive):
    """Score logistic regression on the standardised bag mean, with its penalty chosen on inner folds."""
    bags = pd.DataFrame([(b.patient_id, b.label == positive, b.features) for b in api.open_study(results)])
    y = bags.groupby(0)[1].first()
    means = pd.DataFrame({name: np.vstack(list(x)).mean(0, dtype=float) for name, x in bags.groupby(0)[2]}).T
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    search = GridSearchCV(model, {"logisticregression__C": np.logspace(-4, 0, 9)}, scoring="neg_log_loss")
    aurocs = []
    for _, repeat in pd.read_csv(results / "folds.csv").groupby("repeat"):
        scores = pd.Series(np.nan, y.index)
        for _, fold in repeat.groupby("fold"):
            test, train = (fold["patient_id"][(fold["role"] == "test") == tested] for tested in (True, False))
            scores[test] = search.fit(means.loc[train], y[train]).predict_proba(means.loc[test])[:, 1]
        aurocs.append(roc_auc_score(y, scores))
    return np.mean(aurocs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("studies", nargs="*", default=[*POSITIVE, *TARGETS])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for study in options.studies:
        config, results = (
            config_of(study, options.data.resolve(), options.repeats),
            options.out / "results" / study,
        )
        run("features", config, options.out, options.cores)
        print(
            f"\n{study}: {run('evaluate', config, options.out, options.cores):.0f} CPU s after the features"
        )
        metrics = pd.read_csv(results / ("targets/outcome" if study in TARGETS else "") / "metrics.csv")
        table = metrics.pivot_table("value", "model", "metric", sort=False)
        print(table.filter(SHOWN).round(3).to_string(), flush=True)
        if study in POSITIVE:
            print(f"scikit-learn's AUROC: {baseline_auroc(results, POSITIVE[study]):.3f}", flush=True)


if __name__ == "__main__":
    main()
