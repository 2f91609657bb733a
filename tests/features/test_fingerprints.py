import os
import shutil

import numpy as np

from bagflow.features import fingerprints
from bagflow.features.fingerprints import Fingerprints


def test_content_survives_a_copy_and_sees_a_replacement_with_an_older_time(tmp_path):
    known, first, second = Fingerprints(tmp_path), tmp_path / "a.svs", tmp_path / "b.svs"
    first.write_bytes(np.random.default_rng(0).bytes(6 * 2**20))
    shutil.copyfile(first, second)
    assert known.of([first]).content == known.of([second]).content
    second.write_bytes(np.random.default_rng(1).bytes(6 * 2**20))
    os.utime(second, (0, 0))
    assert known.of([first]).content != known.of([second]).content


def test_one_voxel_tells_uncompressed_volumes_apart(tmp_path):
    known, voxels = Fingerprints(tmp_path), bytearray(8 * 2**20)
    (tmp_path / "a.nii").write_bytes(voxels)
    voxels[50_000] = 1
    (tmp_path / "b.nii").write_bytes(voxels)
    assert known.of([tmp_path / "a.nii"]).content != known.of([tmp_path / "b.nii"]).content


def test_an_unchanged_file_is_not_read_again(tmp_path, monkeypatch):
    (tmp_path / "a.svs").write_bytes(b"pixels")
    known = Fingerprints(tmp_path)
    expected = known.of([tmp_path / "a.svs"])
    known.save()
    monkeypatch.delattr(fingerprints, "_sampled")
    assert Fingerprints(tmp_path).of([tmp_path / "a.svs"]) == expected
