"""Drawing heatmaps and masks with Pillow. A study has thousands, and Matplotlib is several times slower."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from bagflow.render.layers import Layer

Colour = str | tuple[int, ...]
INK, QUIET = "#1c2330", "#5b6578"
MARGIN_PX, HEADER_PX = 20, 104


class Canvas:
    """A picture laid out in pixels from its top left."""

    def __init__(self, image: Image.Image) -> None:
        self.image, self.draw = image, ImageDraw.Draw(image)

    @classmethod
    def page(cls, width: int, height: int, title: str, caption: Sequence[str]) -> "Canvas":
        """Start a white page whose first HEADER_PX hold a title and up to two lines of caption."""
        page, room = cls(Image.new("RGB", (width, height), "white")), width - 2 * MARGIN_PX
        page.text(MARGIN_PX, 12, title, 26, bold=True, room=room)
        for line, (top, size, colour) in zip(
            caption, [(48, min(width // 64, 20), INK), (76, 16, QUIET)], strict=False
        ):
            page.text(MARGIN_PX, top, line, size, colour, room=room)
        return page

    def text(
        self,
        x: float,
        top: float,
        text: str,
        size: int = 16,
        colour: Colour = INK,
        *,
        bold: bool = False,
        align: float = 0,
        room: int = 2000,
        backing: Colour | None = None,
    ) -> int:
        """Write one line, cut short to fit `room`, and return its width. `align` is 0.5 to centre it on x."""
        letters = _lettering(" ".join(text.split())[:300], size, bold, room)
        left, top = round(x - align * letters.width), round(top)
        if backing:
            self.draw.rectangle((left - 3, top, left + letters.width + 2, top + letters.height), backing)
        self.image.paste(colour, (left, top), letters)
        return letters.width

    def colour_bar(self, left: int, top: int, width: int, layer: Layer) -> None:
        """Draw the layer's scale, 40 px high with its labels, which say what each end speaks for."""
        self.image.paste(Image.fromarray(layer.colours[None]).resize((width, 14)), (left, top))
        self.draw.rectangle((left, top, left + width, top + 14), outline=QUIET)
        ends = ("0", "1") if layer.low is None else (f"0: {layer.low}", f"1: {layer.high}")
        for place, label in ((0, ends[0]), (0.5, "0.5"), (1, ends[1])):
            self.text(left + place * width, top + 18, label, align=place, room=width // 2 - 24)

    def scale_bar(self, left: int, bottom: int, width: int, um_per_px: float, size: int = 15) -> None:
        """Draw a bar of a round length in the lower left corner of a picture of this width."""
        longest = max(width * um_per_px / 4, 1)
        length = max(n * 10**power for power in range(7) for n in (1, 2, 5) if n * 10**power <= longest)
        label = f"{length // 1000} mm" if length >= 1000 else f"{length} µm"
        right = left + 6 + round(length / um_per_px)
        self.draw.rectangle((left + 3, bottom - 13, right + 2, bottom - 4), "white")
        self.draw.rectangle((left + 6, bottom - 10, right - 1, bottom - 7), "black")
        self.text(left + 6, bottom - 13 - 1.25 * size, label, size, "black", backing="white")

    def outline(self, corner: tuple[int, int], area: NDArray[np.bool_], colour: Colour, width: int) -> None:
        """Draw the inner edge of an area, which leaves the tissue in it visible."""
        padded, step = np.pad(area, width), 2 * width
        rows = padded[:-step] & padded[step:] & padded[width:-width]
        inside = rows[:, :-step] & rows[:, step:] & rows[:, width:-width]
        self.image.paste(colour, corner, Image.fromarray(area & ~inside))


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf"), size)


@lru_cache(maxsize=2048)
def _lettering(text: str, size: int, bold: bool, room: int) -> Image.Image:
    """Render a line once, since most recur in every picture."""
    font = _font(size, bold)
    while (width := font.getlength(text)) > room and len(text) > 1:
        text = text[: max(min(int(len(text) * room / width), len(text) - 2), 0)] + "…"
    letters = Image.new("L", (int(width) + 1, round(1.25 * size)))
    ImageDraw.Draw(letters).text((0, 0), text, 255, font)
    return letters
