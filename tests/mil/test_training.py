import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score

from bagflow.cohort.folds import assign_folds
from bagflow.cohort.settings import Evaluation
from bagflow.mil.bag import Bag
from bagflow.mil.data import LARGEST_Z, NO_BAG, BagLoader
from bagflow.mil.estimator import Split
from bagflow.mil.network import pooled
from tests.cohort.cohorts import cohort_of
from tests.mil.bags import planted, same_state, small

CPU = torch.device("cpu")
LABELS = np.arange(40) % 2
BAGS = planted(LABELS)
SPLIT = Split(np.arange(30), np.arange(30, 40))
bag_sizes = st.lists(st.integers(1, 600), min_size=2, max_size=9)


def measured(bags):
    loader = BagLoader(bags, CPU)
    loader.measure(np.arange(len(bags)))
    return loader


@given(bag_sizes, st.sampled_from([np.float16, np.float32]), st.sampled_from([0, 1000]))
def test_the_streamed_scaler_equals_numpy(sizes, dtype, offset):
    rng = np.random.default_rng(sizes)
    bags = [
        (rng.normal(rng.normal(size=4), 3, (size, 4)) * [1, 2, 9, 0] + offset).astype(dtype) for size in sizes
    ]
    splits = [np.arange(len(bags) - 1), np.arange(1, len(bags))]
    new = np.vstack(bags)
    found = measured(bags).scaler(splits)(torch.from_numpy(np.stack([new, new])))
    for scores, rows in zip(found, splits, strict=True):
        known = np.vstack([bags[row] for row in rows]).astype(float)
        expected = (new - known.mean(0)) / np.where(known.std(0) > 0, known.std(0), 1)
        np.testing.assert_allclose(scores, expected.clip(-LARGEST_Z, LARGEST_Z), atol=2e-3)


@given(bag_sizes, st.integers(1, 5))
def test_an_epoch_holds_each_bag_of_a_split_once(sizes, batch_size):
    splits = [np.arange(len(sizes)), np.arange(1, len(sizes), 2)]
    loader = measured([np.ones((size, 1)) for size in sizes])
    seen = np.hstack(loader.steps(splits, batch_size, np.random.default_rng(0)))
    for own, rows in zip(seen, splits, strict=True):
        assert sorted(own[own != NO_BAG]) == rows.tolist()


def test_pooling_stays_in_float32_under_mixed_precision():
    with torch.autocast("cpu", torch.bfloat16):
        total = pooled(torch.ones(1, 70_001), torch.ones(1, 70_001, 1, dtype=torch.bfloat16))
    assert total.item() == 70_001


def test_streamed_bags_train_like_resident_ones():
    class Counted(list):
        reads = 0

        def __getitem__(self, row):
            self.reads += 1
            return super().__getitem__(row)

    resident, streamed = Counted(BAGS), Counted(BAGS)
    (first,) = small("dsmirl", epochs=3).fit_splits(resident, LABELS, [SPLIT])
    (second,) = small("dsmirl", epochs=3, cache_gb=0).fit_splits(streamed, LABELS, [SPLIT])
    assert same_state(first, second)
    assert resident.reads < 2 * len(BAGS) < 4 * len(BAGS) <= streamed.reads


def test_the_epoch_of_lowest_validation_loss_is_kept_and_patience_stops_training():
    labels, epochs = np.random.default_rng(0).permutation(LABELS), []
    model = small("attmil", epochs=60, patience=3, balanced=False)
    (model,) = model.fit_splits(BAGS, labels, [SPLIT], epochs.append)
    losses = [epoch.val_loss[0] for epoch in epochs]
    assert model.epoch_ == np.argmin(losses) + 1 == len(epochs) - 3
    assert log_loss(labels[30:], model.predict_proba(BAGS[30:])) == pytest.approx(min(losses), abs=1e-5)


@pytest.mark.parametrize(("balanced", "expected"), [(True, 0.5), (False, 0.1)])
def test_balancing_weighs_classes_alike(balanced, expected):
    bags = [np.ones((2, 3))] * 20
    model = small(
        "mean", balanced=balanced, dropout=0, bag_noise=0, batch_size=20, epochs=80, learning_rate=0.1
    )
    assert model.fit(bags, np.arange(20) < 2).predict_proba(bags)[0, 1] == pytest.approx(expected, abs=0.02)


def test_frozen_clusters_are_used_as_given():
    bags = [Bag(bag, clusters=np.arange(len(bag)) % 3 * 100) for bag in BAGS]
    model = small("dsmirl", clustering="precomputed", epochs=1).fit(bags, LABELS)
    for bag, found in zip(bags, model.explain(bags), strict=True):
        np.testing.assert_array_equal(found.cluster, bag.clusters)
        np.testing.assert_array_equal(
            found.representative, bag.clusters == bag.clusters[found.probability.argmax()]
        )


@pytest.mark.parametrize(
    ("bag", "message"),
    [(np.full((2, 9), np.nan), "not finite"), (np.ones((0, 9)), "shape"), (np.ones(9), "shape")],
)
def test_a_bad_bag_is_named(bag, message):
    with pytest.raises(ValueError, match=f"bag 3 .*{message}"):
        small("mean").fit([*BAGS[:3], bag], LABELS[:4])


def auroc_on_random_labels(draw, by_patient, patients=30):
    """Three near-identical slides a patient."""
    rng = np.random.default_rng(draw)
    owners = np.repeat(np.arange(patients), 3)
    labels = rng.permutation(np.arange(patients) % 2)[owners]
    bags = list(rng.normal(size=(patients, 6, 64))[owners] + rng.normal(0, 0.01, (len(owners), 6, 64)))
    ids = [f"p{owner}" for owner in (owners if by_patient else range(len(owners)))]
    folds = assign_folds(cohort_of(zip(ids, map(str, labels), strict=True)), Evaluation(folds=3, seed=draw))
    roles = folds.pivot(index="patient_id", columns="fold", values="role").loc[ids].to_numpy().T
    splits = [Split(np.flatnonzero(own == "train"), np.flatnonzero(own == "val")) for own in roles]
    model = small("dsmirl", splits_at_once=3, batch_size=64, learning_rate=0.03, seed=draw)
    scores = np.full(len(bags), np.nan)
    for own, fitted in zip(roles, model.fit_splits(bags, labels, splits), strict=True):
        test = np.flatnonzero(own == "test")
        scores[test] = fitted.predict_proba([bags[row] for row in test])[:, 1]
    return roc_auc_score(labels, scores)


def test_near_identical_slides_do_not_leak_random_labels():
    assert 0.42 <= np.mean([auroc_on_random_labels(draw, by_patient=True) for draw in range(20)]) <= 0.58


def test_they_would_leak_through_folds_of_slides():
    assert np.mean([auroc_on_random_labels(draw, by_patient=False) for draw in range(3)]) > 0.7
