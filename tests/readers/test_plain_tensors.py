from zipfile import ZipFile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bagflow.errors import SampleError
from bagflow.readers.feature_files.plain_tensors import map_plain_tensor
from bagflow.readers.feature_files.read import read_features

VALUES = torch.arange(24.0).reshape(6, 4)


@given(
    shape=st.tuples(st.sampled_from([1, 2, 255, 256, 70_000]), st.integers(1, 3)),
    dtype=st.sampled_from([torch.float16, torch.float32, torch.float64]),
)
def test_a_plain_tensor_is_mapped_with_torchs_values(tmp_path_factory, shape, dtype):
    path = tmp_path_factory.mktemp("tensor") / "slide é.pt"
    torch.save(torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(dtype), path)
    np.testing.assert_array_equal(map_plain_tensor(path), torch.load(path).numpy(), strict=True)


@pytest.mark.parametrize(
    "tensor", [VALUES.T, VALUES[2:], VALUES[:2], VALUES[:, :2], VALUES[::2], VALUES.bfloat16()]
)
@pytest.mark.parametrize("as_zip", [True, False])
def test_views_and_other_formats_keep_their_values(tmp_path, tensor, as_zip):
    torch.save(tensor, tmp_path / "a.pt", _use_new_zipfile_serialization=as_zip)
    np.testing.assert_array_equal(next(read_features(tmp_path / "a.pt")), tensor.half().numpy())


def test_a_tensor_never_takes_values_from_beyond_its_member(tmp_path):
    torch.save(VALUES, tmp_path / "a.pt")
    with ZipFile(tmp_path / "a.pt") as whole, ZipFile(tmp_path / "cut.pt", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -8 if name.endswith("data/0") else None])
    assert map_plain_tensor(tmp_path / "cut.pt") is None


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -65520.0])
def test_only_finite_features_pass(tmp_path, value):
    torch.save(torch.tensor([[65504.0, -65504.0]]), tmp_path / "finite.pt")
    assert next(read_features(tmp_path / "finite.pt")).tolist() == [[65504, -65504]]
    torch.save(torch.tensor([[1.0, value]]), tmp_path / "a.pt")
    with pytest.raises(SampleError, match="not finite"):
        next(read_features(tmp_path / "a.pt"))
