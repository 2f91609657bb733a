"""How many patients were listed, why some were left out, and how many were analysed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import fill

import pandas as pd
from matplotlib.figure import Figure

from bagflow.cohort.sample import Sample
from bagflow.render.results import Results
from bagflow.render.style import Drawn
from bagflow.utils.wording import counted, plural

BOX = {"boxstyle": "square,pad=0.6", "facecolor": "white", "edgecolor": "0.3", "lw": 0.8}
STEP_INCHES = 1.25


@dataclass(frozen=True)
class Step:
    """The patients who reach a step, and by their reasons those who were lost on the way to it."""

    title: str
    patients: int
    samples: int
    lost: dict[str, int] = field(default_factory=dict)


def flow_steps(results: Results) -> list[Step]:
    study, samples = results.study, plural(results.nouns.sample)
    kept, flow = study.cohort.samples, study.cohort.flow
    eligible = [sample for sample in kept if sample.has_outcome]
    listed, lost = Step("Listed", *_count(kept)), {}
    if flow:
        listed = Step("Listed", flow.listed, flow.listed_samples)
        lost = {"outside the selection": flow.dropped, "not in the clinical table": flow.unmatched}
    lost["with no known outcome"] = listed.patients - sum(lost.values()) - _count(eligible)[0]
    steps = [listed, Step("Eligible", *_count(eligible), lost)]
    tested = [sample for bag in results.tested["bag_id"] for sample in study.bags[bag]]
    untested = "only trained on" if results.trained_here else "among the training data"
    for title, remaining, reason in (
        ("Analysed", study.usable.samples, f"whose {samples} were all excluded"),
        ("Tested", tested, untested),
    ):
        patients, count = _count(remaining)
        steps.append(Step(title, patients, count, {reason: steps[-1].patients - patients}))
    return steps if steps[-1].samples < steps[-2].samples else steps[:-1]


def patient_flow(results: Results) -> Drawn:
    steps, noun = flow_steps(results), results.nouns.sample
    figure = Figure((6.4, STEP_INCHES * (len(steps) - 0.2)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(len(steps) - 0.55, -0.35))
    axes.set_axis_off()
    axes.plot([0.24] * 2, [0, len(steps) - 1], color="0.3", lw=0.8)
    for number, (step, before) in enumerate(zip(steps, [steps[0], *steps], strict=False)):
        lines = [f"{step.title}: {counted(step.patients, 'patient')}", counted(step.samples, noun)]
        if step is steps[-1]:
            lines.append(fill(results.outcomes.counts(results.tested), 42, max_lines=3))
        axes.text(0.24, number, "\n".join(lines), ha="center", va="center", bbox=BOX)
        reasons = [f"{counted(count, 'patient')} {why}" for why, count in step.lost.items() if count]
        if left_out := before.samples - step.samples:
            axes.plot([0.24, 0.52], [number - 0.5] * 2, color="0.3", lw=0.8)
            reasons.insert(0, f"Left out: {counted(left_out, noun)}")
            axes.text(0.52, number - 0.5, "\n".join(reasons), va="center", size=8, bbox=BOX)
    rows: list[tuple[str, int, int | None]] = []
    for step in steps:
        rows += [(f"Left out: {why}", count, None) for why, count in step.lost.items()]
        rows.append((step.title, step.patients, step.samples))
    return figure, pd.DataFrame(rows, columns=["step", "patients", "samples"]).astype({"samples": "Int64"})


def _count(samples: Sequence[Sample]) -> tuple[int, int]:
    return len({sample.patient_id for sample in samples}), len(samples)
