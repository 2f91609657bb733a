import pytest
import torch
from torch import nn

from bagflow.mil.network import Dropout
from bagflow.mil.stacking import StackedLinear


@pytest.mark.parametrize("share", [0.25, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    outputs = Dropout(share)(torch.ones(40_001, 5))
    assert outputs.unique().tolist() == pytest.approx([0, 1 / (1 - share)])
    by_place_in_word = outputs.flatten()[:-1].view(-1, 4)
    assert by_place_in_word.mean(0).tolist() == pytest.approx([1] * 4, abs=0.02)
    assert torch.allclose(by_place_in_word.T.corrcoef(), torch.eye(4), atol=0.02)
    assert Dropout(share).eval()(torch.ones(9)).tolist() == [1] * 9


@pytest.mark.parametrize("bias", [True, False])
def test_a_stacked_layer_starts_as_the_layer(bias):
    layer, inputs = nn.Linear(3, 2, bias), torch.randn(4, 5, 3)
    assert torch.allclose(StackedLinear([layer, layer])(inputs), layer(inputs), atol=1e-6)
