import numpy as np
import pytest
import torch

from bagflow.mil import checkpoint
from bagflow.mil.estimator import Split
from bagflow.mil.models.dsmirl import DSMIRL
from bagflow.mil.trainer import Trainer

RNG = np.random.default_rng(0)
BAGS, LABELS = [RNG.normal(size=(size, 6)) for size in RNG.integers(1, 30, 16)], np.arange(16) % 2
SPLITS = [Split(np.arange(10), np.arange(10, 16))]
SMALL = {
    "widths": (16,),
    "epochs": 8,
    "learning_rate": 0.03,
    "max_instances": 10,
    "min_steps": 0,
    "batch_size": 1,
    "patience": 10,
}


@pytest.mark.parametrize("killed_after", [1, 5, 8])
def test_training_resumes_from_its_last_epoch(tmp_path, monkeypatch, killed_after):
    def kill(epoch):
        if epoch.number == killed_after:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "MIN_SECONDS_APART", 0)
    model, expected_curve, curve = DSMIRL(**SMALL), [], []
    (expected,) = model.fit_splits(
        BAGS, LABELS, SPLITS, lambda epoch: expected_curve.append(epoch.val_loss[0])
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit_splits(BAGS, LABELS, SPLITS, kill, tmp_path)

    learned, learn = [], Trainer._learn
    monkeypatch.setattr(Trainer, "_learn", lambda self, epoch: learned.append(epoch) or learn(self, epoch))
    (resumed,) = model.fit_splits(
        BAGS, LABELS, SPLITS, lambda epoch: curve.append(epoch.val_loss[0]), tmp_path
    )
    assert learned == list(range(killed_after + 1, 9))
    assert curve == expected_curve
    torch.testing.assert_close(resumed.state(), expected.state(), rtol=0, atol=0)


@pytest.mark.parametrize(("min_steps", "first"), [(0, 1), (41, 5), (999, 8)])
def test_the_kept_epoch_is_the_best_after_the_least_steps(min_steps, first):
    curve, model = [], DSMIRL(**SMALL | {"min_steps": min_steps})
    (fitted,) = model.fit_splits(BAGS, LABELS, SPLITS, lambda epoch: curve.append(epoch.val_loss[0]))
    assert fitted.epoch_ == first + np.argmin(curve[first - 1 :])
