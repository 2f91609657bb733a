"""Whether a volume's values are Hounsfield units, and whether its window shows them."""

import numpy as np

from bagflow.errors import SampleError
from bagflow.readers.ct.settings import CT, WINDOWS, Window
from bagflow.readers.ct.volume import AIR_HU, Plane

TISSUE_HU = -500
STORED_TISSUE, MAX_DENSE_BONE = (900, 1130), 0.15
"""Where fat and muscle lie if the rescale intercept was never applied. Little of a real body is so dense."""
MIN_GREY_LEVELS = 32


def are_hounsfield_units(coarse: Plane) -> bool:
    """Tell whether there is air, and a body that is mostly as dense as water."""
    values = coarse[coarse > TISSUE_HU]
    if not 0 < values.size < coarse.size:
        return False
    unshifted = np.mean((values > STORED_TISSUE[0]) & (values < STORED_TISSUE[1])) > MAX_DENSE_BONE
    return bool(not unshifted and -300 < np.median(values) < 500)


def own_window(coarse: Plane) -> str:
    """Suggest a setting that spans the volume's values."""
    low, high = _range(coarse)
    level, width = _rounded((low + high) / 2), _rounded(high - low or 1)
    return f"`ct: {{mask: none, window: {{level: {level}, width: {width}}}}}`"


def check_window(coarse: Plane, settings: CT) -> list[str]:
    """Return any concern about the window. Raises SampleError if it flattens values that are not HU."""
    is_ct = are_hounsfield_units(coarse)
    low, high = (coarse.min(), coarse.max()) if is_ct else _range(coarse)
    levels = max(_grey(high, window) - _grey(low, window) for window in settings.windows)
    if levels < MIN_GREY_LEVELS:
        flattened = (
            f"The window flattens the volume: its values, {low:.4g} to {high:.4g}, span only {levels:.0f} of "
            "255 grey levels."
        )
        if is_ct:
            return [flattened]
        raise SampleError(
            f"{flattened} MR, PET or an offset CT needs a window of its own, such as {own_window(coarse)}."
        )
    if not is_ct and any(window in WINDOWS.values() for window in settings.windows):
        return [f"The window is for Hounsfield units, but these values run from {low:.4g} to {high:.4g}."]
    return []


def _range(coarse: Plane) -> tuple[float, float]:
    """Return the range of the values, without padding and outliers."""
    values = coarse[coarse > AIR_HU]
    # Padding that was averaged with its neighbours is a rim of low values, and must not count as air.
    low, high = np.quantile(values, [0.05, 0.999]) if values.size else (AIR_HU, AIR_HU)
    return float(low), float(high)


def _grey(value: float, window: Window) -> float:
    return float(np.clip((value - window.level) / window.width + 0.5, 0, 1)) * 255


def _rounded(number: float) -> str:
    return np.format_float_positional(number, 2, fractional=False, trim="-")
