"""Finding the tissue on a slide's overview.

There is no threshold between light and dark, which would lose a pale piece beside a dark one, and half
of a slide that is all tissue. Tissue is whatever has a stain's colour against the slide's own glass.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from bagflow.errors import SampleError
from bagflow.readers.base import ARTEFACT, BACKGROUND, TISSUE, Pixels
from bagflow.readers.slides.density import Density, Mask, Plane, blurred, touching
from bagflow.readers.slides.pen import WIDEST_STROKE_UM, find_pen

WORKING_MPP = 16
"""A finer overview is reduced towards this, so that nuclei blend into their tissue."""
MAX_WORKING_PIXELS = 1_200_000
MIN_PIECE_MM2 = 0.005
MIN_FAINT_MM2 = 0.05
WIDEST_GAP_UM = 120
LARGEST_HOLE_MM2 = 0.1
CLEAR_CHROMA = 0.1
PALE_TINT = 0.028
FAINT_TINT = 0.008
"""So little counts only where there is texture too."""
MIN_GRAIN = 0.004
PURE_BLACK, BLACK, WHITE = 4, 24, 254


@dataclass(frozen=True)
class Tissue:
    mask: Pixels
    """(H, W) over the overview: BACKGROUND, TISSUE or ARTEFACT."""
    concerns: tuple[str, ...] = ()
    """Why a person should look at this mask."""


def find_tissue(overview: Pixels, overview_mpp: float) -> Tissue:
    """Mark the tissue and the pen. Raises SampleError if there is no bright-field tissue."""
    height, width = overview.shape[:2]
    least_step = 2 if height * width > MAX_WORKING_PIXELS and overview_mpp <= 30 else 1
    step = max(least_step, min(int(WORKING_MPP / overview_mpp), min(height, width) // 32))
    planes = np.stack([np.asarray(band) for band in Image.fromarray(overview).reduce(step).split()])
    _refuse_dark_field(planes)
    glass = _glass(planes)
    density = Density.against(glass, planes, overview_mpp * step)
    fill, crosses_edge = _black_fill(planes, density)
    stained = (density.chroma > np.maximum(CLEAR_CHROMA, 0.15 * density.grey)) & ~fill
    pen = find_pen(density, stained) & (crosses_edge | ~fill)
    tissue = _tissue(density, stained, _fine_stain(overview, glass, step), ~(pen | fill))
    if not tissue.any():
        raise SampleError(
            f"No tissue was found: the slide shows only glass{' and pen' if pen.any() else ''}. "
            "Look at it in a viewer, then rescan it or remove its row from the sheet."
        )
    mask = np.select([tissue, pen], [TISSUE, ARTEFACT], BACKGROUND).astype(np.uint8)
    return Tissue(
        mask.repeat(step, 0).repeat(step, 1)[:height, :width], _concerns(density, tissue, stained, pen)
    )


def _refuse_dark_field(planes: Pixels) -> None:
    darkest, brightest = planes[:, ::2, ::2].min(0), planes[:, ::2, ::2].max(0)
    scanned = darkest < WHITE
    # Black fill may cover most of a bright-field slide, but what it leaves is light.
    lit = scanned & (brightest > BLACK)
    is_black = np.count_nonzero(scanned & ~lit) > 0.1 * np.count_nonzero(scanned)
    if is_black and np.count_nonzero(lit & (darkest > 64)) <= 0.2 * np.count_nonzero(lit):
        raise SampleError(
            "No bright-field tissue was found: the background is black, as in fluorescence. "
            "Use a bright-field scan (H&E or IHC), or remove its row from the sheet."
        )


def _glass(planes: Pixels) -> NDArray[np.float64]:
    """Measure the glass: what is bright, even and nearly grey. Pure white may be unscanned instead."""
    height, width = (side // 4 * 4 for side in planes.shape[1:])
    corners = np.stack([planes[:, y:height:4, x:width:4] for y in (0, 3) for x in (0, 3)]).reshape(4, 3, -1)
    colours = corners.mean(0)
    even = (np.ptp(corners, axis=0).max(0) <= 6) & (colours.min(0) > 150)
    white = even & (colours.min(0) >= WHITE)
    cast = np.ptp(colours, axis=0)
    # A strong cast may be pale tissue, unless it is the lightest thing beside what is plainly stained.
    is_cast_likely = white.sum() < 0.02 * cast.size and (cast > 40).sum() > 0.002 * cast.size
    glass = even & ~white & (cast <= (30 if is_cast_likely else 10))
    if glass.sum() > 0.05 * (~white).sum():
        colours = colours[:, glass]
        brightness = colours.sum(0)
        return np.asarray(np.median(colours[:, brightness >= np.median(brightness)], axis=1))
    return np.full(3, 255.0 if white.any() else 245.0)


def _black_fill(planes: Pixels, density: Density) -> tuple[Mask, Mask]:
    """Find the black that reaches the picture's edge, and the part of it that could be a pen's stroke.

    Scanners fill with pure black, or along the edge. A stroke is not quite black, and only crosses the edge.
    """
    brightest = planes.max(0)
    edge = np.ones(brightest.shape, bool)
    edge[1:-1, 1:-1] = False
    fill = touching(brightest <= BLACK, edge)
    if not fill.any():
        return fill, fill
    labels, _ = ndimage.label(fill)
    is_narrow = np.bincount(labels[edge]) * density.mpp < WIDEST_STROKE_UM
    crossing = fill & is_narrow[labels] & ~touching(fill, brightest <= PURE_BLACK, 0.5)
    return density.grown(fill, 2 * density.mpp), density.grown(crossing, 2 * density.mpp)


def _fine_stain(overview: Pixels, glass: NDArray[np.float64], step: int) -> Mask:
    """Find scattered nuclei and the walls of fat cells, whose purple is lost as the overview is reduced."""
    purple = overview[..., 2].astype(np.int16) - overview[..., 1] > int(max(glass[2] - glass[1], 0)) + 12
    purple &= overview[..., 2] > 100
    return np.asarray(Image.fromarray(purple).convert("L").reduce(step)) > 0.05 * 255


def _tissue(density: Density, stained: Mask, fine: Mask, usable: Mask) -> Mask:
    stained = (stained | fine) & usable
    # Where DAB meets haematoxylin, or pigment lies, tissue is dark and has no colour.
    dull = (density.grey > 0.06) & density.grown(density.opened(stained, 60), 150) & usable
    clear = density.closed(stained | dull, WIDEST_GAP_UM / 2)
    tint, grainy = _traces(density, usable & ~density.grown(density.opened(clear, 60), density.mpp))
    tinted = (tint > PALE_TINT) | (grainy & (tint > FAINT_TINT))
    faint = density.closed(tinted, 2 * WIDEST_GAP_UM)
    colourless = density.opened(density.closed(grainy, WIDEST_GAP_UM), 400)
    found = density.closed(clear | faint | colourless, WIDEST_GAP_UM)
    # The outermost fat cells have often lost their far wall.
    found = (found | density.grown(density.opened(found & (density.mean < 0.2), 60), 30)) & usable
    # A piece must show some real stain. Pale brown with nothing else is old mountant or dirt.
    dyed = stained & (fine | ((density.hue > -70) & (density.hue < 140)) | (density.chroma > 0.5))
    least_mm2 = min(MIN_PIECE_MM2, density.area_mm2(usable) / 10)
    sure = density.larger(density.closed(dyed, WIDEST_GAP_UM / 2), least_mm2)
    sure |= density.larger(density.opened(tinted & (tint > 1.5 * FAINT_TINT), 100), MIN_FAINT_MM2)
    found = touching(found, sure, 0.02)
    gaps = ~np.pad(found, 1)
    open_ground = touching(gaps, np.pad(np.zeros_like(found), 1, constant_values=True))
    return ~(open_ground | density.larger(gaps, LARGEST_HOLE_MM2))[1:-1, 1:-1] & usable


def _traces(density: Density, where: Mask) -> tuple[Plane, Mask]:
    """Measure what shows fat and pale tissue: a trace of stain, and a texture that glass lacks."""
    side = 2 * density.pixels(50) + 1
    weight = np.maximum(blurred(where.astype(np.float32), side), 0.3)

    def around(plane: Plane, cap: float) -> Plane:
        """Average locally, with a cap so that one speck does not colour its surroundings."""
        return blurred(np.clip(plane, -cap, cap) * where, side) / weight

    red, green, blue = density.red, density.green, density.blue
    # Eosin and haematoxylin take more green or red than blue; mountant and dirt are yellow or grey.
    cast = 0.06 * np.abs(green)
    pink, bluish = green - (red + blue) / 2 - cast, (np.minimum(red, 2 * green) - blue) / 2 - cast
    glassy = (where & (np.abs(density.mean) < 0.03))[::3, ::3]
    noise = float(np.median(density.grain[::3, ::3][glassy])) if glassy.mean() > 0.05 else 0
    least_grain = max(MIN_GRAIN, 2 * noise)
    grainy = (around(density.grain, 3 * least_grain) > least_grain) & where
    return np.maximum(around(pink, 0.05), around(bluish, 0.05)), grainy


def _concerns(density: Density, tissue: Mask, stained: Mask, pen: Mask) -> tuple[str, ...]:
    """List the reasons to look at this mask. An ordinary slide has none."""
    concerns = []
    tissue_mm2, pen_mm2 = density.area_mm2(tissue), density.area_mm2(pen)
    if pen_mm2 > 0.01 * tissue_mm2:
        concerns.append(f"{pen_mm2:.1f} mm² of pen was left out, beside {tissue_mm2:.1f} mm² of tissue.")
    inky = ((density.hue > 90) & (density.chroma > 0.3)) | (density.chroma > 2) | (density.grey > 2)
    if (share := inky[tissue].mean()) > 0.02:
        concerns.append(f"{share:.0%} of the tissue has the colour of ink, and was kept.")
    if (share := 1 - stained[tissue].mean()) > 0.5:
        concerns.append(f"{share:.0%} of the tissue is fat or very pale, so its edge is uncertain.")
    if tissue_mm2 < 1 and tissue.mean() < 0.1:
        concerns.append(f"There is only {tissue_mm2:.2f} mm² of tissue.")
    if tissue.mean() > 0.98:
        concerns.append("No glass was found: all of the picture is taken as tissue.")
    if (left_mm2 := density.area_mm2(stained & ~tissue & ~pen)) > 0.2 * tissue_mm2:
        concerns.append(f"{left_mm2:.2f} mm² with some colour was left out as dirt.")
    return tuple(concerns)
