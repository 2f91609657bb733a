"""Marker pen on the coverslip.

Colour alone would take blood for red pen, lymphocytes for black and haematoxylin for blue. So a patch
of an ink's colour must also be shaped like a stroke, be smooth, and somewhere be purer than any stain.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bagflow.readers.slides.density import Density, Mask, Plane

THINNEST_STROKE_UM = 100
WIDEST_STROKE_UM = 3000
MIN_MARK_MM2 = 0.03
MAX_GRAIN = 0.06
"""As a share of the density. The inks that were measured have 0.01 to 0.045."""
MAX_WARM_CHROMA = 0.45
"""As a share of the grey. Brownish black ink has about 0.3, and DAB about 1 until it saturates."""


@dataclass(frozen=True)
class _Patch:
    box: tuple[slice, ...]
    inside: Mask
    density: Density

    def of(self, plane: Plane | Mask) -> Plane:
        return np.asarray(plane[self.box][self.inside], np.float32)

    def share(self, mask: Mask) -> float:
        return float(self.of(mask).mean())

    def median(self, plane: Plane) -> float:
        return float(np.median(self.of(plane)))

    @property
    def grain(self) -> float:
        return float(np.median(self.of(self.density.grain) / self.of(self.density.mean)))

    @property
    def length_um(self) -> float:
        return float(np.hypot(*self.inside.shape)) * self.density.mpp

    @property
    def is_stroke(self) -> bool:
        """Tell whether it is far longer than it is wide, be it straight or a ring."""
        return self.length_um > 1500 and self.length_um**2 > 6e6 * self.density.area_mm2(self.inside)


def find_pen(density: Density, stained: Mask) -> Mask:
    """Find the ink, with its pale fringe. `stained` is all that has colour, ink included."""
    inks = [find(density, stained) for find in (_green_and_blue, _red, _black)]
    inks[2] |= find_brownish_black(density)
    pen = inks[0] | inks[1] | inks[2]
    if not pen.any():
        return pen
    # Two inks that cross have neither's colour.
    near_two = sum(density.grown(ink, 600).view(np.uint8) for ink in inks) > 1
    return density.grown(pen | (near_two & density.closed(pen, 1000) & (density.grey > 0.5)), 60)


def _quantile(plane: Plane, where: Mask, share: float) -> float:
    sample = plane[::2, ::2][where[::2, ::2]]
    return float(np.quantile(sample, share)) if sample.size else 0


def _patches(density: Density, coloured: Mask) -> Iterator[_Patch]:
    """Yield the pieces of this colour that are neither too fine nor too broad for a pen."""
    solid = density.opened(coloured, THINNEST_STROKE_UM)
    if not solid.any():
        return
    broad = density.opened(solid, WIDEST_STROKE_UM)
    labels, _ = ndimage.label(solid)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        patch = _Patch(box, labels[box] == label, density)
        if density.area_mm2(patch.inside) >= MIN_MARK_MM2 and patch.share(broad) < 0.5:
            yield patch


def _area_mm2(patches: list[_Patch]) -> float:
    return sum(patch.density.area_mm2(patch.inside) for patch in patches)


def _on_glass(density: Density, other_colours: Mask) -> Mask:
    return ~density.grown(density.opened(other_colours, 200), 300)


def _unfocused_strokes(density: Density, patches: list[_Patch], tissue: Mask) -> list[_Patch]:
    """Pick the strokes far smoother than their slide's tissue, which are ink even in a stain's colour."""
    usual_grain = _quantile(density.grain / np.maximum(density.mean, 0.05), tissue, 0.5)
    return [patch for patch in patches if patch.is_stroke and patch.grain < usual_grain / 3]


def _painted(density: Density, patches: list[_Patch], fringe: Mask, reach_um: float = 300) -> Mask:
    ink = np.zeros_like(fringe)
    for patch in patches:
        ink[patch.box] |= patch.inside
    return ink | (fringe & density.grown(ink, reach_um)) if patches else ink


def _green_and_blue(density: Density, stained: Mask) -> Mask:
    hue, chroma = density.hue, density.chroma
    green = (hue > 105) & (chroma > 0.12)
    # Haematoxylin reaches a hue of 85 when pale and a chroma of 1.1 when purple, but not both.
    coloured = green | ((hue > 72) & (chroma > 0.3)) | ((hue > 45) & (chroma > 0.7))
    pure = (
        green | ((hue > 86) & (chroma > 0.5)) | ((hue > 78) & (chroma > 0.9)) | ((hue > 50) & (chroma > 1.4))
    )
    if not (patches := list(_patches(density, coloured))):
        return np.zeros_like(stained)
    marks = [patch for patch in patches if patch.share(pure) > 0.15]
    smooth = [patch for patch in marks if patch.grain < MAX_GRAIN]
    # Beside smooth strokes, a few grainy patches are a dry pen's. Mostly grainy, it is a trichrome stain.
    if _area_mm2(smooth) < 0.3 * density.area_mm2(pure):
        # A fine nib's stroke is grainy by its edges alone, but is thinner than a needle core.
        thin = _on_glass(density, stained & ~coloured) & ~density.opened(coloured, 400)
        marks = [p for p in marks if p.grain < MAX_GRAIN / 2 or (p.is_stroke and p.share(thin) > 0.5)]
    marks += _unfocused_strokes(density, patches, stained & ~coloured)
    ink = _painted(density, marks, coloured | ((hue > 85) & (chroma > 0.06)), 600)
    return ink | _painted(density, marks, (hue > 20) & (chroma > 0.03), 150)


def _red(density: Density, stained: Mask) -> Mask:
    """Find red ink. Blood has the same colour, so a stroke must cross bare glass, or be long and smooth."""
    hue, chroma = density.hue, density.chroma
    reddish = (hue > -70) & (hue < -34) & (chroma > 0.05)
    patches = [p for p in _patches(density, reddish & (chroma > 0.6)) if p.grain < MAX_GRAIN]
    if not patches:
        return np.zeros_like(stained)
    clear = density.grey < 0.3 * chroma
    pure = (chroma > 1.2) & (density.grey < 0.15 * chroma)
    on_glass = _on_glass(density, stained & ~reddish)
    strokes = [patch for patch in patches if patch.is_stroke and patch.share(pure) > 0.15]
    loose = [patch for patch in patches if patch.share(on_glass & clear) > 0.15]
    if not _unfocused_strokes(density, loose, stained & ~reddish) and not any(
        (stroke.share(on_glass) > 0.15 and stroke.grain < 0.035)
        or (stroke.length_um > 4000 and stroke.grain < 0.02)
        for stroke in strokes
    ):
        return np.zeros_like(stained)
    marks = [
        patch
        for patch in patches
        if patch.share(clear) > 0.3
        and (patch.is_stroke or patch.share(on_glass) > 0.15 or patch.grain < 0.035)
    ]
    ink = _painted(density, marks, reddish & (chroma > 0.4), 600) | _painted(density, marks, reddish, 200)
    # A dry pen leaves streaks, too fine to be patches.
    streaks = _patches(density, density.closed(reddish & clear, 200))
    return ink | _painted(density, [p for p in streaks if p.share(on_glass) > 0.5], reddish, 200)


def _black(density: Density, stained: Mask) -> Mask:
    """Find black ink. It adds only grey to what is under it, whereas more stain adds colour too."""
    grey, chroma = density.grey, density.chroma
    # Well above this slide's tissue, unless what passes for that is itself ink.
    least_grey = min(max(2 * _quantile(grey, stained, 0.5) + 0.2, 0.75), 1.6)
    brown = (density.hue < -62) & (density.hue > -125) & (chroma > 0.3)
    dark = (grey > least_grey) | ((grey > 0.75) & (chroma < 0.2 * grey))
    patches = [p for p in _patches(density, dark) if p.grain < MAX_GRAIN and p.share(brown) < 0.5]
    black = (grey > 2) | (chroma < 0.2 * grey)
    marks = [patch for patch in patches if patch.share(black) > 0.1]
    if _area_mm2(marks) > 1:  # the pen is proved, so its lighter strokes count too
        marks += [patch for patch in patches if patch.median(chroma) < 0.7 * patch.median(grey)]
    return _painted(density, marks, (grey > 0.7 * least_grey) & ~brown, 150)


def find_brownish_black(density: Density) -> Mask:
    """Find black ink with a warm cast. Dense DAB and melanin share its hue, so it must be very smooth."""
    dull = (density.chroma < MAX_WARM_CHROMA * density.grey) & (density.grey > 0.1)
    warm = (density.hue < -62) & (density.hue > -125) & (density.chroma > 0.2 * density.grey)
    # The cast fades where the ink is thickest, and takes on the hue of any tissue beneath.
    patches = [p for p in _patches(density, dull & (density.grey > 0.75)) if p.grain < MAX_GRAIN / 2]
    strokes = [patch for patch in patches if patch.is_stroke or patch.grain < MAX_GRAIN / 6]
    if not any(stroke.share(warm) > 0.1 for stroke in strokes):
        return np.zeros_like(dull)
    over_tissue = (density.grey > 1.2) & (density.chroma < 0.7 * density.grey)
    patches += [patch for patch in _patches(density, over_tissue) if patch.grain < MAX_GRAIN]
    return _painted(density, patches, (dull & warm) | over_tissue)
