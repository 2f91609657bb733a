"""HTML pages that stand alone: no script, no network, every file inside them, and users' text escaped."""

import re
from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Self
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

from bagflow import __version__
from bagflow.evaluation.metrics import METRICS, SIGNIFICANCE
from bagflow.mil.catalogue import MODELS
from bagflow.render import wording
from bagflow.render.style import Drawn
from bagflow.study.paths import ResultPaths
from bagflow.utils.files import atomic_write
from bagflow.utils.spreadsheets import write_csv

ZIP_ABOVE_BYTES = 200_000
TYPES = {".csv": "text/csv", ".html": "text/html", ".pdf": "application/pdf", ".svg": "image/svg+xml"}


def prose(text: str) -> Markup:
    """Escape a message, and set the names that it quotes in backticks as code."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))


TEMPLATES = Environment(
    loader=PackageLoader("bagflow.render"),
    autoescape=lambda name: not str(name).endswith(".txt"),
    undefined=StrictUndefined,
)
TEMPLATES.globals.update(METRICS=METRICS, SIGNIFICANCE=SIGNIFICANCE, VERSION=__version__)
TEMPLATES.filters.update(model_title=MODELS.title, prose=prose)
TEMPLATES.filters.update((function.__name__, function) for function in wording.FILTERS)


@dataclass(frozen=True)
class Download:
    """A file that a page holds, as a data URL."""

    name: str
    url: str

    @classmethod
    def of(cls, path: Path) -> Self:
        """Embed a file. A large table is zipped, so that the page can still be sent by e-mail."""
        content = path.read_bytes()
        if path.suffix != ".csv" or len(content) <= ZIP_ABOVE_BYTES:
            return cls(path.name, _data_url(content, TYPES.get(path.suffix, "text/plain")))
        with ZipFile(packed := BytesIO(), "w") as archive:
            archive.writestr(ZipInfo(path.name), content, ZIP_DEFLATED)
        return cls(f"{path.name}.zip", _data_url(packed.getvalue(), "application/zip"))


@dataclass(frozen=True)
class Exhibit:
    """A figure in a page, with its files."""

    caption: str
    svg: Download
    pdf: Download
    csv: Download

    @classmethod
    def read(cls, paths: ResultPaths, name: str, caption: str, section: str = "figures") -> Self:
        return cls(
            caption, *(Download.of(paths.figure(name, kind, section)) for kind in ("svg", "pdf", "csv"))
        )

    @classmethod
    def save(
        cls, drawn: Drawn, paths: ResultPaths, name: str, caption: str, section: str = "figures"
    ) -> Self:
        """Write a figure as SVG and PDF, beside its table. Call this inside `figure_style`."""
        figure, table = drawn
        for kind, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
            with atomic_write(paths.figure(name, kind, section)) as draft:
                figure.savefig(draft, metadata=undated)
            figure.set_layout_engine(None)  # the first layout serves both, and takes half of the time
        write_csv(table, paths.figure(name, "csv", section))
        return cls.read(paths, name, caption, section)


@dataclass(frozen=True)
class Picture:
    url: str
    width: int
    height: int

    @classmethod
    def of(cls, image: Image.Image, max_px: int, *, compact: bool = False) -> Self:
        """Embed an image, shrunk to fit. A compact one is a WebP, which is smaller but slower to make."""
        image.thumbnail((max_px, max_px), Image.Resampling.HAMMING, reducing_gap=1)
        kind, options = ("webp", {"quality": 45, "method": 2}) if compact else ("jpeg", {"quality": 75})
        image.save(encoded := BytesIO(), kind, **options)
        return cls(_data_url(encoded.getvalue(), f"image/{kind}"), *image.size)


def write_page(template: str, path: Path, /, **values: object) -> None:
    with atomic_write(path) as draft:
        draft.write_text(TEMPLATES.get_template(template).render(values), encoding="utf-8")


def _data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
