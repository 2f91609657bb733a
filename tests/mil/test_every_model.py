"""The checks that every model in the catalogue has to pass."""

from functools import cache

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from torch._subclasses import FakeTensorMode

from bagflow.mil.data import Scaler
from bagflow.mil.estimator import Split
from bagflow.mil.recipe import Schedule, TrainConfig
from tests.mil.bags import VARIANTS, WIDTH, finding, network_of, padded, planted, reloaded, same_state, small

pytestmark = pytest.mark.parametrize("variant", VARIANTS)
LABELS = np.arange(64) % 2
BAGS, UNSEEN = planted(LABELS), planted(LABELS, seed=1)
SPLITS = [Split(np.arange(20), np.arange(20, 26)), Split(np.arange(10, 30), np.arange(4))]


@cache
def fitted(variant):
    return small(variant).fit(BAGS, LABELS)


def explained(model, bag):
    (explanation,) = model.explain([bag])
    return explanation


def test_learns(variant):
    assert roc_auc_score(LABELS, fitted(variant).predict_proba(UNSEEN)[:, 1]) >= 0.95


def test_learns_in_mixed_precision(variant):
    model = small(variant, mixed_precision=True).fit([bag.astype(np.float16) for bag in BAGS], LABELS)
    assert roc_auc_score(LABELS, model.predict_proba(UNSEEN)[:, 1]) >= 0.95


def test_bags_of_one_instance(variant):
    bags = [bag[[(bag @ finding(1)).argmax()]] for bag in BAGS]
    model = small(variant).fit(bags, LABELS)
    assert roc_auc_score(LABELS, model.predict_proba(bags)[:, 1]) >= 0.95
    explanation = explained(model, bags[0])
    assert explanation.attention == pytest.approx([1])
    assert explanation.representative.tolist() == [True]


def test_a_bag_of_200000(variant):
    huge = np.random.default_rng(0).standard_normal((200_000, WIDTH), np.float32) / 2
    huge[123_456] = finding(1)
    trained = small(variant, epochs=1, batch_size=1, max_instances=2000).fit([huge, *BAGS[:3]], [1, 0, 1, 0])
    assert np.isfinite(trained.predict_proba(BAGS[:2])).all()
    explanation = explained(fitted(variant), huge)
    assert explanation.probability.argmax() == 123_456
    assert explanation.attention.sum(dtype=float) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("place", [0, 517, 999])
def test_scores_are_in_order_with_the_planted_instance_on_top(variant, place):
    bag = np.random.default_rng(place).normal(size=(1000, WIDTH)) / 2
    bag[place] = finding(1)
    explanation = explained(fitted(variant), bag)
    assert len(explanation.probability) == len(explanation.attention) == len(explanation.cluster) == 1000
    assert explanation.probability.argmax() == explanation.class_probabilities[:, 1].argmax() == place
    assert explanation.representative[place]


def test_attention_follows_its_instance(variant):
    if variant == "transmil":
        pytest.skip("it reads a bag in order, and its attention is checked against its equations")
    bag, order = UNSEEN[1], np.random.default_rng(0).permutation(len(UNSEEN[1]))
    before, after = (explained(fitted(variant), instances).attention for instances in (bag, bag[order]))
    np.testing.assert_allclose(after, before[order], atol=1e-5)


def test_explanations_agree_with_predictions(variant):
    found = [explanation.answer for explanation in fitted(variant).explain(UNSEEN[:9])]
    np.testing.assert_allclose(found, fitted(variant).predict_proba(UNSEEN[:9]), atol=1e-5)


@torch.no_grad()
def test_padding_changes_neither_outputs_nor_loss(variant):
    rng = np.random.default_rng(0)
    bags = [rng.standard_normal((size, WIDTH), np.float32) for size in (1, 2, 7, 15, 25, 40, 150, 300)]
    labels, network = torch.arange(len(bags)) % 3, network_of(variant, 3).eval()
    together = network(*padded(bags))
    for row, bag in enumerate(bags):
        alone = network(*padded([bag]))
        np.testing.assert_allclose(together.logits[row], alone.logits[0], atol=1e-4)
        for name in ("instance_logits", "attention", "representative"):
            own = getattr(together, name)[row, : len(bag)]
            np.testing.assert_allclose(own.float(), getattr(alone, name)[0].float(), atol=1e-4)
        assert not together.attention[row, len(bag) :].any()
        loss = network.loss(alone, labels[[row]])[0]
        np.testing.assert_allclose(network.loss(together, labels)[row], loss, atol=1e-4)


def test_saves_and_loads(variant, tmp_path):
    loaded = reloaded(VARIANTS[variant][0], fitted(variant), tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(UNSEEN), fitted(variant).predict_proba(UNSEEN))


def test_works_in_scikit_learn_with_named_classes(variant):
    model = small(variant, negative="normal")
    assert clone(model).get_params() == model.get_params()
    names = np.array(["normal", "lesion"])[np.tile(LABELS, 2)]
    assert cross_val_score(model, BAGS + UNSEEN, names, cv=2, scoring="roc_auc").min() >= 0.95


@pytest.mark.parametrize("negative", [1, None])
def test_three_classes(variant, negative):
    labels = np.arange(96) % 3
    model = small(variant, negative=negative).fit(planted(labels, negative=negative), labels)
    assert model.score(planted(labels, seed=1, negative=negative), labels) >= 0.85
    bag = np.random.default_rng(0).normal(size=(12, WIDTH)) / 2
    bag[5] = finding(2)
    assert explained(model, bag).class_probabilities[:, 2].argmax() == 5


def test_a_rare_class_is_not_ignored(variant):
    labels = (np.arange(80) < 8).astype(int)
    model = small(variant).fit(planted(labels), labels)
    assert balanced_accuracy_score(LABELS, model.predict(UNSEEN)) >= 0.8


def test_the_seed_alone_decides(variant):
    first, again, other = (small(variant, epochs=1, seed=seed).fit(BAGS, LABELS) for seed in (5, 5, 6))
    assert same_state(first, again)
    assert not same_state(first, other)


def test_bags_and_labels_outside_a_split_never_matter(variant):
    (first,) = small(variant, epochs=2).fit_splits(BAGS, LABELS, SPLITS[:1])
    labels = np.where(np.arange(len(BAGS)) < 26, LABELS, 7)
    (second,) = small(variant, epochs=2).fit_splits(BAGS[:26] + [None] * 38, labels, SPLITS[:1])
    assert same_state(first, second)


def test_stacked_splits_equal_separate_ones(variant):
    # One step an epoch, so that the order of bags cannot differ.
    settings = {
        "epochs": 3,
        "batch_size": 20,
        "dropout": 0,
        "bag_noise": 0,
        "attention_dropout": 0,
        "optimiser": "sgd",
    }
    stacked, separate = (
        small(variant, splits_at_once=count, **settings).fit_splits(BAGS, LABELS, SPLITS) for count in (2, 1)
    )
    for one, other in zip(stacked, separate, strict=True):
        np.testing.assert_allclose(one.predict_proba(UNSEEN), other.predict_proba(UNSEEN), atol=1e-4)


def test_a_step_reads_nothing_back_from_the_device(variant):
    """Fake tensors hold no values, so whatever would make the host wait for one raises."""
    if variant == "dsmirl-hierarchical":
        pytest.skip("Ward's merges run on the host")
    with FakeTensorMode():
        network, scaler = network_of(variant, 3), Scaler(*torch.ones(2, 1, WIDTH))
        output = network(scaler(torch.ones(2, 200, WIDTH)), torch.ones(2, 200, dtype=torch.bool))
        network.loss(output, torch.zeros(2, dtype=torch.long)).sum().backward()
        Schedule(TrainConfig(), 2, WIDTH).optimiser(network).step()
        with pytest.raises(RuntimeError, match="_local_scalar_dense"):
            output.logits.sum().item()
