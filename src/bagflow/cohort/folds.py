"""Which patients train, choose the epoch and are tested, in each fold of each repeat."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from hashlib import sha256
from typing import TYPE_CHECKING

from bagflow.cohort.sample import Cohort, Role
from bagflow.cohort.settings import Evaluation
from bagflow.cohort.sites import site_folds, site_problems
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

if TYPE_CHECKING:
    import pandas as pd

Labels = dict[str, set[str]]
"""Each patient's labels: several only where a bag is a sample."""


def fold_problems(cohort: Cohort, evaluation: Evaluation) -> list[str]:
    """Why this cohort cannot be trained on and tested."""
    labels = _labels(cohort)
    counts = _counts(labels)
    if not counts:
        return [
            "No sample has a label. Add a `label` column, or name yours as in `columns: {label: Diagnosis}`."
        ]
    if len(counts) == 1:
        return [f"Every label is {quoted(counts)}. Training needs samples of at least two classes."]
    if evaluation.hold_out == "sites":
        problems = site_problems(cohort)
    elif _given_roles(cohort):
        problems = _split_problems(cohort, labels)
    else:
        problems = [
            _too_few(name, counts, evaluation.folds)
            for name in sorted(counts)
            if counts[name] < evaluation.folds
        ]
    if not problems and any("val" not in roles.values() for *_, roles in _folds(cohort, evaluation)):
        problems.append(
            "Too few patients are left in training to set one aside to choose the epoch. Add patients."
        )
    return problems


def fold_count(cohort: Cohort, evaluation: Evaluation) -> int:
    """In each repeat."""
    if evaluation.hold_out == "sites":
        return max(1, len(site_folds(cohort)))
    return 1 if _given_roles(cohort) else evaluation.folds


def assign_folds(cohort: Cohort, evaluation: Evaluation) -> "pd.DataFrame":
    """`repeat, fold, patient_id, role` for every patient with a label. Raises `fold_problems`, if any."""
    import pandas as pd

    if problems := fold_problems(cohort, evaluation):
        raise InputError(*problems)
    return pd.DataFrame(
        [
            (repeat, fold, patient, role)
            for repeat, fold, roles in _folds(cohort, evaluation)
            for patient, role in sorted(roles.items())
        ],
        columns=["repeat", "fold", "patient_id", "role"],
    )


def _labels(cohort: Cohort) -> Labels:
    labels = defaultdict(set)
    for sample in cohort.samples:
        if sample.label is not None:
            labels[sample.patient_id].add(sample.label)
    return labels


def _counts(labels: Labels) -> Counter[str]:
    return Counter(name for own in labels.values() for name in own)


def _given_roles(cohort: Cohort) -> dict[str, Role]:
    return {s.patient_id: s.split for s in cohort.samples if s.split and s.label is not None}


def _too_few(name: str, counts: Counter[str], folds: int) -> str:
    count = counts[name]
    common = [other for other in sorted(counts) if counts[other] >= folds]
    return (
        f"Class `{name}` has {count} patient{'s' * (count > 1)}, too few for {folds} folds. "
        + "".join(f"Is it a slip for `{other}`? " for other in get_close_matches(name, common, 1, 0.75))
        + "Add patients or leave the class out"
        + (f", or set `evaluation: {{folds: {count}}}`." if count > 1 else ".")
    )


def _split_problems(cohort: Cohort, labels: Labels) -> list[str]:
    roles = _given_roles(cohort)
    problems = []
    if unassigned := sorted(labels.keys() - roles.keys()):
        problems.append(
            f"The split is blank for {quoted(unassigned)}. Write train, val or test on every row."
        )
    if "test" not in roles.values():
        problems.append(
            "No labelled row's split is `test`. Mark some, or remove the column to cross-validate."
        )
    trained = _counts({patient: labels[patient] for patient, role in roles.items() if role == "train"})
    if untrained := sorted(_counts(labels).keys() - trained.keys()):
        problems.append(f"No row of {quoted(untrained)} has the split `train`. Every class needs some.")
    return problems + [
        f"Class `{name}` has 1 patient, too few to train and test. Correct the label, or add patients."
        for name, count in sorted(_counts(labels).items())
        if count == 1
    ]


def _folds(cohort: Cohort, evaluation: Evaluation) -> Iterator[tuple[int, int, dict[str, Role]]]:
    labels, given = _labels(cohort), _given_roles(cohort)
    for repeat in range(evaluation.repeats):
        if evaluation.hold_out == "sites":
            splits = list(site_folds(cohort).values())
        elif given:
            splits = [dict(given)]
        else:
            splits = _partition(_shuffled(labels, evaluation.seed, repeat), evaluation.folds)
        for fold, roles in enumerate(splits):
            if "val" not in roles.values():
                training = {patient: labels[patient] for patient, role in roles.items() if role == "train"}
                for patient in _set_aside(
                    _shuffled(training, evaluation.seed, repeat, fold), evaluation.validation
                ):
                    roles[patient] = "val"
            yield repeat, fold, roles


def _shuffled(labels: Labels, *seeds: int) -> Labels:
    """A hash gives the same order on any machine, whatever the order of the rows."""
    return dict(sorted(labels.items(), key=lambda item: sha256(f"{seeds}{item[0]}".encode()).digest()))


def _rarest_first(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda name: (counts[name], name))


def _partition(labels: Labels, folds: int) -> list[dict[str, Role]]:
    """Deal each class, the rarest first, to the fold that has least of it.

    scikit-learn's stratified splitters count one label a row, where a patient may have several.
    """
    tested_in: dict[str, int] = {}
    held: list[Counter[str]] = [Counter() for _ in range(folds)]
    sizes = [0] * folds
    for name in _rarest_first(_counts(labels)):
        waiting = [patient for patient, own in labels.items() if name in own and patient not in tested_in]
        for patient in sorted(waiting, key=lambda patient: -len(labels[patient])):
            own = labels[patient]
            *_, fold = min((held[k][name], sum(held[k][n] for n in own), sizes[k], k) for k in range(folds))
            tested_in[patient] = fold
            held[fold].update(own)
            sizes[fold] += 1
    return [
        {patient: "test" if k == fold else "train" for patient, k in tested_in.items()}
        for fold in range(folds)
    ]


def _set_aside(labels: Labels, share: float) -> set[str]:
    """`share` of each class, and at least one patient, but never its last."""
    counts = _counts(labels)
    taken: Counter[str] = Counter()
    aside = set()
    for name in _rarest_first(counts):
        for patient, own in labels.items():
            if taken[name] >= max(1, round(share * counts[name])):
                break
            if name in own and patient not in aside and all(taken[n] + 1 < counts[n] for n in own):
                aside.add(patient)
                taken.update(own)
    return aside
