import pytest

from bagflow.cohort.folds import assign_folds, fold_count, fold_problems
from bagflow.cohort.settings import Evaluation
from tests.cohort.cohorts import cohort_of

BY_SITE = Evaluation(hold_out="sites", repeats=2)


def at(site, **counts):
    return [(f"{site}-{label}{n}", label, site) for label, count in counts.items() for n in range(count)]


BOTH = at("Oslo", a=3, b=3) + at("Leeds", a=4, b=2)


def test_each_site_is_tested_once_and_takes_no_part_in_its_own_training():
    cohort = cohort_of([*BOTH, *at("Pune", a=2), ("unlabelled", None, "Rome")], "site")
    folds = assign_folds(cohort, BY_SITE)
    assert fold_count(cohort, BY_SITE) == 3
    assert folds.groupby(["repeat", "fold"]).size().tolist() == [14] * 6
    for (_, fold), own in folds.groupby(["repeat", "fold"]):
        held_out = own["patient_id"].str.startswith(["Leeds", "Oslo", "Pune"][fold])
        assert ((own["role"] == "test") == held_out).all()
        assert set(own["role"]) == {"train", "val", "test"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (at("Oslo", a=5, b=5), "two or more"),
        ([*BOTH, ("p", "a", None)], "blank for `s0012`"),
        ([*BOTH, ("Oslo-a0", "a", "Leeds")], "`Oslo-a0` come from several sites"),
        (BOTH + at("Oslo", c=3), "Only `Oslo` has class `c`"),
        (at("Oslo", a=5, b=5) + at("Leeds", a=1, b=1), "to choose the epoch"),
    ],
)
def test_sites_that_cannot_be_held_out_are_refused(rows, message):
    (problem,) = fold_problems(cohort_of(rows, "site"), BY_SITE)
    assert message in problem


def test_a_split_column_is_not_silently_overruled():
    cohort = cohort_of(BOTH, "site")
    split = cohort.model_copy(
        update={"samples": [s.model_copy(update={"split": "train"}) for s in cohort.samples]}
    )
    assert "`split` column" in fold_problems(split, BY_SITE)[0]
