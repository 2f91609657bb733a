import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from bagflow.features.encoders.stain import StainFitError, fit_stain
from bagflow.features.settings import STAIN_TARGETS, EncoderSettings
from tests.slides.scenes import GLASS

METHODS = ["macenko", "reinhard"]
USUAL = np.array([[0.65, 0.70, 0.29], [0.15, 0.90, 0.40]])
BLUER = np.array([[0.80, 0.55, 0.25], [0.30, 0.80, 0.52]]) * [[1.4], [0.6]]


def stained(stains, seed=0):
    """A picture of known concentrations, in which each stain also occurs nearly alone."""
    concentrations = np.random.default_rng(seed).gamma(0.8, 0.6, (128, 128, 2))
    return (240 * np.exp(-concentrations @ stains)).astype(np.uint8)


def normalised(method, picture, sample=None):
    return fit_stain(method, sample or [picture])(torch.from_numpy(picture)).numpy().astype(float)


def macenko_step_by_step(picture):
    """The paper's algorithm in float64, with the constants of its usual implementations."""
    density = -np.log((picture.reshape(-1, 3) + 1.0) / 240)
    tissue = density[(density >= 0.15).all(1)]
    first, second = PCA(2).fit(tissue).components_
    angles = np.percentile(np.arctan2(tissue @ second, tissue @ first), [1, 99])
    stains = sorted((first * np.cos(a) + second * np.sin(a) for a in angles), key=lambda stain: -stain[0])
    amounts = np.linalg.lstsq(np.transpose(stains), density.T)[0].T
    amounts *= [1.9705, 1.0308] / np.percentile(amounts, 99, axis=0)
    target = [[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]]
    return (240 * np.exp(-amounts @ target)).clip(0, 255).reshape(picture.shape)


@given(seed=st.integers(0, 99), stains=st.sampled_from([USUAL, BLUER]))
def test_macenko_agrees_with_the_papers_steps(seed, stains):
    picture = stained(stains, seed)
    assert abs(normalised("macenko", picture) - macenko_step_by_step(picture)).max() < 0.6


def test_macenko_agrees_on_a_real_slide(data):
    import openslide

    with openslide.OpenSlide(data / "slides/cmu-1-small-region.svs") as slide:
        picture = np.array(slide.read_region((900, 900), 0, (512, 512)).convert("RGB"))
    assert abs(normalised("macenko", picture) - macenko_step_by_step(picture)).max() < 0.6


def test_reinhard_gives_tissue_the_targets_statistics_and_leaves_glass():
    picture = np.random.default_rng(0).normal((150, 90, 160), 15, (128, 128, 3)).astype(np.uint8)
    picture[:32] = GLASS
    result = normalised("reinhard", picture)
    cones = [[0.3811, 0.5783, 0.0402], [0.1967, 0.7244, 0.0782], [0.0241, 0.1288, 0.8444]]
    long, medium, short = np.log2(cones @ result[32:].reshape(-1, 3).T + 1)
    lab = [(long + medium + short) / 3**0.5, (long + medium - 2 * short) / 6**0.5, (long - medium) / 2**0.5]
    np.testing.assert_allclose(np.median(lab, axis=1), STAIN_TARGETS["reinhard"]["mean"], rtol=0.1)
    np.testing.assert_allclose(np.std(lab, axis=1), STAIN_TARGETS["reinhard"]["deviation"], rtol=0.2)
    assert (result[:32] == GLASS).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_slide_that_is_nearly_all_glass_is_normalised_like_its_tissue(method):
    tissue = stained(USUAL)
    glass = np.random.default_rng(0).normal(GLASS, 1.5, (200, *tissue.shape)).astype(np.uint8)
    sample = [tissue, *glass]
    alone = normalised(method, tissue)
    usual_steps = macenko_step_by_step(np.vstack(sample[:101]))[: len(tissue)]
    assert abs(normalised(method, tissue, sample) - alone).mean() < abs(usual_steps - alone).mean() / 5
    assert abs(normalised(method, glass[0], sample) - GLASS).mean() < 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tiles", [[], [np.full((64, 64, 3), GLASS, np.uint8)]])
def test_bare_glass_cannot_be_fitted(method, tiles):
    with pytest.raises(StainFitError, match="too few"):
        fit_stain(method, tiles)


def test_macenko_refuses_a_single_stain():
    with pytest.raises(StainFitError, match="two distinct"):
        fit_stain("macenko", [np.repeat(np.arange(10_000).reshape(100, 100, 1) % 200, 3, 2).astype(np.uint8)])


def test_a_models_record_decides_the_stain():
    plain, macenko = EncoderSettings(stain=False), EncoderSettings(stain="Macenko")
    record = {"name": "resnet50", "weights_sha256": "0"}
    assert plain.as_recorded(record | macenko.stain_identity).stain == "macenko"
    assert macenko.as_recorded(record).stain == "none"
