"""HTML pages that stand alone: no script, no network, and users' text escaped."""

from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image

from bagflow.render.style import METRIC_TITLES, model_title, styled
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import write_csv
from bagflow.utils.wording import listed

TEMPLATES = Environment(
    loader=PackageLoader("bagflow.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["metric_titles"] = METRIC_TITLES
TEMPLATES.filters.update(model_title=model_title, listed=listed)


@dataclass(frozen=True)
class Exhibit:
    """A figure in a page, which is also a vector file beside its table."""

    picture: str
    stem: str
    """Of both files, from the page's folder."""


def write_page(template: str, path: Path, **values: object) -> None:
    with atomic_write(path) as draft:
        draft.write_text(TEMPLATES.get_template(template).render(values), encoding="utf-8")


def embedded(picture: Image.Image, max_px: int) -> str:
    picture.thumbnail((max_px, max_px))
    jpeg = BytesIO()
    picture.save(jpeg, "jpeg", quality=80)
    return f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"


def embedded_figure(figure: Figure) -> str:
    return _embedded_svg(_svg(figure))


def exhibit(figure: Figure, table: pd.DataFrame, folder: Path, stem: str) -> Exhibit:
    svg = _svg(figure)
    with atomic_write(folder / f"{stem}.svg") as draft:
        draft.write_bytes(svg)
    write_csv(table, folder / f"{stem}.csv")
    return Exhibit(_embedded_svg(svg), stem)


@styled
def _svg(figure: Figure) -> bytes:
    svg = BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _embedded_svg(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
