"""Tile sets as version 0.1 stored them are made again only if they were wrong."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.features.cache import cache_entry
from bagflow.features.fingerprints import Fingerprints
from bagflow.features.tile_sets import save_tile_set
from bagflow.readers.base import ARTEFACT, TISSUE
from bagflow.readers.ct import tiling
from bagflow.readers.ct.settings import CT
from bagflow.readers.preprocessing import Preprocessing
from bagflow.readers.slides.settings import Tiling
from tests.ct.scans import body, write_itk
from tests.slides.test_tissue import bar, disc, slide


def is_kept(scan, preprocessing, tile_set, as_released=True):
    def entry():
        return cache_entry(scan, preprocessing, (), Fingerprints(scan.path.parent / f"store-{as_released}"))

    save_tile_set(tile_set, path := (first := entry()).tile_set)
    if as_released:
        with np.load(path) as stored:
            np.savez(path, **{name: stored[name] for name in stored if name != "version"})
    return entry() == first


@pytest.mark.parametrize("ink", [None, "black", "brownish black"])
def test_a_slide_whose_ink_was_taken_for_tissue_is_tiled_again(tmp_path, ink):
    layers = (disc(150, 250, 100), "eosin"), (disc(150, 250, 40), "dense DAB")
    Image.fromarray(slide(*layers, ink=ink and (bar(350, 50, 380, 450), ink))).save(tmp_path / "a.png")
    preprocessing = Preprocessing(kind="slide", tiling=Tiling(mpp=20, size=16), ct=CT())
    tile_set = preprocessing.modality.find_tiles(scan := ImageSource(path=tmp_path / "a.png", mpp=20))
    if was_wrong := ink == "brownish black":
        tile_set = replace(tile_set, mask=np.where(tile_set.mask == ARTEFACT, TISSUE, tile_set.mask))
    assert is_kept(scan, preprocessing, tile_set) != was_wrong
    assert is_kept(scan, preprocessing, tile_set, as_released=False)


@pytest.mark.parametrize("offset", [0, 1024])
def test_a_volume_that_was_flattened_is_tiled_again(tmp_path, monkeypatch, offset):
    monkeypatch.setattr(tiling, "check_window", lambda *_: [])
    preprocessing = Preprocessing(kind="volume", tiling=Tiling(), ct=CT(mask="none"))
    scan = ImageSource(path=write_itk(tmp_path / "a.nii", body() + offset))
    assert is_kept(scan, preprocessing, preprocessing.modality.find_tiles(scan)) == (offset == 0)
