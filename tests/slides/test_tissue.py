import io
import zipfile

import numpy as np
import openslide
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.data import immunohistochemistry

from bagflow.errors import SampleError
from bagflow.readers.base import ARTEFACT, TISSUE
from bagflow.readers.slides.density import Density
from bagflow.readers.slides.tissue import find_tissue

MPP = 20
SIDE = 500
Y, X = np.indices((SIDE, SIDE))
STAINS = {
    "eosin": (225, 150, 195),
    "pale eosin": (238, 226, 236),
    "lymphocytes": (75, 40, 110),
    "overstained lymphocytes": (50, 20, 70),
    "blood": (200, 45, 65),
    "haematoxylin": (110, 125, 190),
    "pale haematoxylin": (222, 225, 236),
    "DAB": (120, 75, 40),
    "dense DAB": (60, 35, 20),
    "melanin": (45, 32, 24),
}
INKS = {
    "green": (40, 160, 120),
    "blue": (40, 90, 200),
    "navy": (25, 35, 170),
    "red": (215, 25, 50),
    "black": (30, 30, 32),
    "brownish black": (28, 22, 16),
    "thin brownish black": (60, 49, 38),
}


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def bar(left, top, right, bottom):
    return (left <= X) & (right > X) & (top <= Y) & (bottom > Y)


def slide(*layers, glass=(243, 243, 243), noise=0.7, ink=None):
    """Beer-Lambert: mottled stains, each replacing the last, and then a smooth ink over them."""
    rng = np.random.default_rng(0)
    density = np.zeros((SIDE, SIDE, 3))
    mottle = 1 + 0.12 * rng.standard_normal((SIDE, SIDE, 1))
    for where, stain in layers:
        density[where] = (np.log(243 / np.array(STAINS.get(stain, stain))) * mottle)[where]
    if ink:
        where, colour = ink
        density += ndimage.gaussian_filter(where * 1.0, 1)[..., None] * np.log(243 / np.array(INKS[colour]))
    return (
        (np.exp(-density) * glass + rng.normal(0, noise, density.shape)).round().clip(0, 255).astype(np.uint8)
    )


def assert_finds(picture, truth, mpp=MPP):
    found = find_tissue(picture, mpp).mask == TISSUE
    assert found[truth].mean() > 0.98
    assert found[~ndimage.binary_dilation(truth, iterations=6)].mean() < 0.002


@pytest.mark.parametrize("stain", STAINS)
@pytest.mark.parametrize("shape", [disc(350, 330, 70), bar(40, 330, 460, 370)], ids=["piece", "needle core"])
def test_every_stain_is_kept_beside_a_dark_piece(stain, shape):
    dark = disc(120, 120, 90)
    assert_finds(slide((dark, "lymphocytes"), (shape, stain)), dark | shape)


@pytest.mark.parametrize("stain", ["blood", "lymphocytes", "overstained lymphocytes", "dense DAB", "melanin"])
def test_a_band_of_strong_stain_within_tissue_is_not_pen(stain):
    piece = disc(250, 250, 220)
    assert_finds(slide((piece, "eosin"), (bar(60, 230, 440, 260), stain)), piece)


def test_a_trichrome_core_is_not_pen():
    core = bar(40, 230, 460, 275)
    assert_finds(slide((core, (80, 140, 200)), (core & (X % 100 < 30), (190, 60, 90))), core)


def test_fat_is_kept_and_a_lumen_is_not():
    fat, lumen = disc(150, 150, 100), disc(350, 350, 40)
    walls = fat & ((X % 5 == 0) | (Y % 5 == 0))
    ring = disc(350, 350, 100) & ~lumen
    assert_finds(slide((walls, (238, 222, 234)), (ring, "eosin")), fat | ring)


def test_the_cores_of_a_microarray_stay_apart():
    cores = np.hypot(X % 50 - 25, Y % 50 - 25) < 15
    assert ndimage.label(find_tissue(slide((cores, "eosin")), MPP).mask == TISSUE)[1] == 100


@pytest.mark.parametrize("glass", [(255, 255, 255), (222, 224, 216), (230, 222, 230), (235, 228, 210)])
@pytest.mark.parametrize("noise", [0, 2.5])
def test_the_colour_and_noise_of_the_glass_do_not_matter(glass, noise):
    dark, pale = disc(150, 150, 80), disc(350, 350, 80)
    assert_finds(slide((dark, "eosin"), (pale, "pale eosin"), glass=glass, noise=noise), dark | pale)


@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize("margin", [30, 180])
def test_fill_round_the_scanned_area_is_not_tissue(fill, margin):
    piece = disc(250, 250, 40)
    picture = slide((piece, "eosin"), glass=(232, 228, 233))
    picture[~bar(margin, margin, SIDE - margin, SIDE - margin)] = fill
    compressed = io.BytesIO()
    Image.fromarray(picture).save(compressed, "JPEG", quality=80)
    assert_finds(np.asarray(Image.open(compressed)), piece)


@pytest.mark.parametrize("stain", ["eosin", "pale eosin", "overstained lymphocytes", "haematoxylin", "blood"])
def test_a_slide_that_is_all_tissue_is_all_kept(stain):
    tissue = find_tissue(slide((X >= 0, stain)), MPP)
    assert (tissue.mask == TISSUE).all()
    assert any("No glass" in concern for concern in tissue.concerns)


@pytest.mark.parametrize("colour", INKS)
def test_a_ring_of_pen_over_tissue_and_glass_is_left_out(colour):
    piece, ring = disc(200, 250, 170), disc(300, 250, 150) & ~disc(300, 250, 125)
    tissue = find_tissue(
        slide((piece, "eosin"), (disc(130, 250, 30), "lymphocytes"), ink=(ring, colour)), MPP
    )
    assert (tissue.mask[ring] == ARTEFACT).mean() > 0.98
    assert (tissue.mask[piece & ~ndimage.binary_dilation(ring, iterations=10)] == TISSUE).mean() > 0.97
    assert "pen" in tissue.concerns[0]


@pytest.mark.parametrize("colour", INKS)
def test_a_ring_of_pen_wholly_on_tissue_is_left_out(colour):
    ring = disc(250, 250, 120) & ~disc(250, 250, 95)
    mask = find_tissue(slide((disc(250, 250, 230), "eosin"), ink=(ring, colour)), MPP).mask
    assert (mask[ring] == ARTEFACT).mean() > 0.98
    assert (mask[disc(250, 250, 85)] == TISSUE).all()


@pytest.mark.parametrize("colour", INKS)
def test_dark_tissue_inside_a_small_ring_of_a_fine_pen_is_kept(colour):
    focus, ring = disc(250, 250, 18), disc(250, 250, 42) & ~disc(250, 250, 30)
    picture = slide(
        (bar(100, 100, 275, 400), "eosin"),
        (focus, "lymphocytes"),
        ink=(ring | bar(350, 50, 362, 450), colour),
    )
    mask = find_tissue(picture, MPP).mask
    assert (mask[focus] == TISSUE).all()
    assert (mask[ring] == ARTEFACT).mean() > 0.9


def test_an_ordinary_slide_raises_no_concern_and_a_tiny_biopsy_does():
    assert find_tissue(slide((disc(250, 250, 100), "eosin")), MPP).concerns == ()
    tiny = find_tissue(slide((disc(250, 250, 6), "eosin")), MPP)
    assert tiny.mask[250, 250] == TISSUE
    assert "There is only 0.0" in tiny.concerns[0]


@pytest.mark.parametrize(
    "picture",
    [
        np.full((SIDE, SIDE, 3), 255, np.uint8),
        slide(),
        slide(noise=3),
        slide(glass=(235, 228, 210)),
        slide((bar(0, 40, SIDE, 44) | disc(90, 300, 4), (120, 120, 118))),
        slide(ink=(bar(50, 200, 450, 230), "green")),
        slide(ink=(bar(50, 200, 450, 230), "red")),
    ],
    ids=["white", "glass", "noisy", "yellowed", "coverslip and dust", "green pen", "red pen"],
)
def test_a_blank_slide_is_refused(picture):
    with pytest.raises(SampleError, match=r"No tissue.*rescan"):
        find_tissue(picture, MPP)


@pytest.mark.parametrize("colour", [(0, 0, 200), (40, 200, 120), (0, 0, 0)])
def test_fluorescence_is_refused_even_beside_unscanned_white(colour):
    picture = np.full((SIDE, SIDE, 3), 4, np.uint8)
    picture[disc(250, 250, 150) & ((X + Y) % 3 == 0)] = colour
    picture[:100] = 255
    with pytest.raises(SampleError, match="bright-field"):
        find_tissue(picture, MPP)


@given(st.integers(1, 90), st.integers(1, 90), st.floats(0.2, 200))
def test_a_picture_of_any_size_and_scale_is_masked(height, width, mpp):
    picture = np.full((height, width, 3), STAINS["eosin"], np.uint8)
    assert np.array_equal(find_tissue(picture, mpp).mask, np.full((height, width), TISSUE))


@given(st.integers(0, 99), st.integers(1, 12))
def test_growing_agrees_with_scipy(seed, reach):
    mask = np.random.default_rng(seed).random((30, 41)) < 0.01
    grown = Density(None, None, None, mpp=1).grown(mask, reach)
    assert np.array_equal(grown, ndimage.maximum_filter(mask, 2 * reach + 1))


def test_real_dab_and_haematoxylin_are_kept():
    picture = immunohistochemistry()
    assert (find_tissue(picture, 1).mask[picture.min(2) < 200] == TISSUE).mean() > 0.99


@pytest.mark.parametrize("kind", ["tumor", "stroma", "lympho", "debris", "mucosa", "adipose"])
@pytest.mark.parametrize("step", [5, 30, 75])
def test_real_tissue_of_every_kind_is_kept(data, kind, step):
    with zipfile.ZipFile(data / "histology" / "kather2016.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.startswith(kind))[:75]
        tiles = np.stack([Image.open(archive.open(name)).reduce(step) for name in names])
    mosaic = np.hstack(np.hstack(tiles[np.random.default_rng(0).integers(75, size=(16, 60))]))
    picture = np.pad(mosaic, ((40, 40), (40, 40), (0, 0)), constant_values=243)
    assert (find_tissue(picture, step / 2).mask[40:-40, 40:-40] == TISSUE).mean() > 0.99


def thumbnail(data, name):
    return Image.open(data / "slides" / "thumbnails" / name)


# The thumbnails state no scale, so each is tried over the range that is plausible for it.
@pytest.mark.parametrize("mpp", [16, 24, 32])
@pytest.mark.parametrize(
    ("name", "tissue"),
    [
        ("pen_green", [(390, 170), (560, 170), (720, 290), (590, 470), (290, 310)]),
        ("pen_green", [(200, 640), (330, 540), (500, 550), (440, 620), (260, 720)]),
        ("pen_red", [(230, 170), (710, 220), (720, 590), (480, 790), (260, 780), (330, 330)]),
        ("coverslip_edge_ihc", [(660, 310), (830, 270), (860, 320), (760, 380), (640, 350)]),
    ],
)
def test_marked_artefacts_are_left_out_of_real_thumbnails(data, name, tissue, mpp):
    picture = thumbnail(data, f"{name}.png")
    found = find_tissue(np.asarray(picture), mpp).mask == TISSUE
    inside = Image.new("1", picture.size)
    ImageDraw.Draw(inside).polygon(tissue, fill=1)
    assert found[np.asarray(thumbnail(data, f"{name}_mask.png")) > 0].mean() < 0.1
    assert found[np.asarray(inside)].mean() > 0.95


def overview(path):
    return np.asarray(openslide.OpenSlide(path).get_thumbnail((2048, 2048)))


@pytest.mark.parametrize(
    ("name", "mpp"),
    [
        ("cmu-1-small-region.svs", 0.72),
        ("tcga-cr-7395-01a-01-ts1.svs", 1.08),
        ("CropBreastSlide.tiff", 0.5),
        ("1065626.svs", 2.93),
        ("dicom_camelyon/multiframe_camelyon_challenge_image.dcm", 29),
    ],
)
def test_the_stained_pixels_of_real_slides_are_kept(data, name, mpp):
    picture = overview(data / "slides" / name)
    mask = find_tissue(picture, mpp).mask
    purple = picture[..., 1].astype(int) + 25 < picture.max(2)
    assert (mask[purple] == TISSUE).mean() > 0.97
    assert not (mask == ARTEFACT).any()


def test_a_real_fluorescence_slide_is_refused(data):
    with pytest.raises(SampleError, match="fluorescence"):
        find_tissue(overview(data / "slides" / "test3-DAPI-2-(387).ndpi"), 1)


@pytest.mark.parametrize("name", ["pen_green", "pen_red"])
def test_real_pen_is_left_out_of_a_full_sized_overview(data, name):
    picture = thumbnail(data, f"{name}.png")
    size = (2 * picture.width, 2 * picture.height)
    mask = find_tissue(np.asarray(picture.resize(size)), 12).mask
    assert (mask[np.asarray(thumbnail(data, f"{name}_mask.png").resize(size))] == ARTEFACT).mean() > 0.9


@pytest.mark.parametrize("mpp", [4, 8, 16])
@pytest.mark.parametrize("margin", [0, 100])
def test_real_brownish_black_ink_is_pen(data, mpp, margin):
    folder = data / "cases" / "black-pen"
    ink = np.pad(
        Image.open(folder / "pen_black.png").convert("RGB"), ((margin, 0), (0, 0), (0, 0)), "maximum"
    )
    with pytest.raises(SampleError, match="only glass and pen"):
        find_tissue(ink, mpp)
    tissue = np.asarray(Image.fromarray(slide((disc(250, 250, 200), "eosin"))).resize((500, len(ink))))
    mask = find_tissue(np.hstack([ink, tissue]), mpp).mask[margin:, : ink.shape[1]]
    assert (
        mask[np.asarray(Image.open(folder / "pen_black_mask.png").convert("L")) > 0] == ARTEFACT
    ).mean() > 0.9
    assert (mask == TISSUE).mean() < 0.001
