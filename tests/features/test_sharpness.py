import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.transform import downscale_local_mean

from bagflow.cohort.sample import ImageSource
from bagflow.features.sharpness import BLURRED, sharpness, with_sharpness
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from tests.slides.scenes import scene, write_svs

SLIDES = Slides(Tiling())


@given(seed=st.integers(0, 99), side=st.integers(8, 40))
def test_the_score_is_its_definition_in_numpy_and_in_torch(seed, side):
    images = np.random.default_rng(seed).uniform(0, 255, (2, side, side)).astype(np.float32)
    halves = [downscale_local_mean(image[: side // 2 * 2, : side // 2 * 2], 2) for image in images]
    expected = [np.sqrt((ndimage.laplace(h)[1:-1, 1:-1] ** 2).mean() / (h.var() + 25)) for h in halves]
    np.testing.assert_allclose(sharpness(images), expected, rtol=1e-4)
    np.testing.assert_allclose(sharpness(torch.from_numpy(images)), expected, rtol=1e-4)


def slide_score(path, pixels):
    scan = ImageSource(path=write_svs(path, pixels))
    return with_sharpness(SLIDES, scan, SLIDES.find_tiles(scan)).facts["sharpness"]


def test_blur_lowers_a_slides_score_and_paler_stain_hardly_does(tmp_path):
    sharp, soft, blurred = (
        slide_score(tmp_path / "a.svs", ndimage.gaussian_filter(scene(), (sigma, sigma, 0)))
        for sigma in (0, 1.5, 4)
    )
    assert sharp > soft > BLURRED > blurred
    assert slide_score(tmp_path / "a.svs", scene() // 2 + 121) == pytest.approx(sharp, rel=0.1)
