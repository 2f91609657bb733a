"""Deal patients into folds, so that each fold has its share of every kind of outcome."""

from collections import Counter, defaultdict
from collections.abc import Collection
from hashlib import sha256
from typing import Any

from bagflow.cohort.sample import Cohort, Split
from bagflow.tasks import Task

Strata = dict[str, set[str]]
"""Each patient's strata: several where a bag is a sample, or where there are several targets."""
Outcomes = list[tuple[str, Any]]
"""Each distinct pair of a patient and an outcome."""


def strata_of(cohort: Cohort, patients: Collection[str] | None = None) -> Strata:
    """Return the strata of the patients who have an outcome. `patients` restricts it to some."""
    outcomes = [pair for pair in outcomes_of(cohort) if patients is None or pair[0] in patients]
    return _stratified(cohort.task, outcomes)


def outcomes_of(cohort: Cohort) -> Outcomes:
    task = cohort.task
    return list(dict.fromkeys((s.patient_id, task.outcome(s)) for s in cohort.samples if s.has_outcome))


def can_split_validation(task: Task, outcomes: Outcomes) -> bool:
    """Tell whether `validation_patients` would choose anyone. It never takes a stratum's last patient."""
    strata = _stratified(task, outcomes)
    counts = count_strata(strata)
    return any(all(counts[name] > 1 for name in names) for names in strata.values())


def _stratified(task: Task, outcomes: Outcomes) -> Strata:
    groups = [outcome for _, outcome in outcomes]
    if outcomes and not task.classes:
        groups = task.strata(task.encode(groups)).tolist()
    strata = defaultdict(set)
    for (patient, _), group in zip(outcomes, groups, strict=True):
        strata[patient].add(str(group))
    return dict(strata)


def count_strata(strata: Strata) -> Counter[str]:
    return Counter(name for names in strata.values() for name in names)


def shuffled(strata: Strata, *seeds: int) -> Strata:
    """Order patients by a hash, which is the same on any machine whatever the order of the rows."""
    return dict(sorted(strata.items(), key=lambda pair: sha256(f"{seeds}{pair[0]}".encode()).digest()))


def partition(strata: Strata, folds: int) -> list[Split]:
    """Deal each stratum, the rarest first, to the fold that has least of it.

    scikit-learn's stratified splitters count one label a row, where a patient may have several.
    """
    tested_in: dict[str, int] = {}
    held: list[Counter[str]] = [Counter() for _ in range(folds)]
    sizes = [0] * folds
    for name in _rarest_first(count_strata(strata)):
        waiting = [patient for patient, names in strata.items() if name in names and patient not in tested_in]
        for patient in sorted(waiting, key=lambda patient: -len(strata[patient])):
            names = strata[patient]
            *_, fold = min(
                [(has[name], sum(map(has.__getitem__, names)), sizes[k], k) for k, has in enumerate(held)]
            )
            tested_in[patient] = fold
            held[fold].update(names)
            sizes[fold] += 1
    for patient in (patient for patient, names in strata.items() if not names):
        tested_in[patient] = sizes.index(min(sizes))
        sizes[tested_in[patient]] += 1
    return as_splits(tested_in, folds)


def as_splits(tested_in: dict[str, int], folds: int) -> list[Split]:
    """Spell out each fold's roles, given the fold in which each patient is tested."""
    return [
        {patient: "test" if k == fold else "train" for patient, k in tested_in.items()}
        for fold in range(folds)
    ]


def validation_patients(strata: Strata, share: float) -> set[str]:
    """Choose `share` of each stratum, and at least one patient, but never its last."""
    counts = count_strata(strata)
    taken: Counter[str] = Counter()
    aside = set()
    for name in _rarest_first(counts):
        for patient, names in strata.items():
            if taken[name] >= max(1, round(share * counts[name])):
                break
            if name in names and patient not in aside and all(taken[n] + 1 < counts[n] for n in names):
                aside.add(patient)
                taken.update(names)
    return aside


def _rarest_first(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda name: (counts[name], name))
