import numpy as np
import pytest

from bagflow.inference.model_card import FAR_FACTOR
from bagflow.inference.out_of_distribution import Ellipsoid

SPREADS = np.geomspace(5, 0.05, 24)
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(24, 24))).Q


def bags(rng, count, size=30, shift=0):
    return (rng.normal(size=(count, size, 24)) + rng.normal(shift, 0.5, (count, 1, 24))) * SPREADS @ AXES


def flagged(known, new):
    return np.mean([known.distance(bag) > FAR_FACTOR for bag in new])


@pytest.mark.parametrize("patients", [4, 20, 200])
def test_few_patients_like_the_training_ones_are_flagged(patients):
    rng = np.random.default_rng(patients)
    assert (
        np.mean([flagged(Ellipsoid.of(bags(rng, patients)[:, None]), bags(rng, 50)) for _ in range(10)])
        < 0.05
    )


def test_a_shift_is_flagged_even_where_features_vary_little_but_a_small_lesion_is_not():
    rng = np.random.default_rng(0)
    known = Ellipsoid.of(bags(rng, 100)[:, None])
    assert flagged(known, bags(rng, 50, shift=3 * (SPREADS < 0.3))) > 0.9
    with_lesion = bags(rng, 50, size=1000)
    with_lesion[:, :30] += 100
    assert flagged(known, with_lesion) < 0.1
