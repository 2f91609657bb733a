"""The tutorial's study: tiny synthetic biopsies from two hospitals, with tables as untidy as real ones.

Half of the biopsies hold a tumour. The hazard of death rises with its area and with the patient's age.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFilter
from shapely import affinity

from bagflow.datasets.slides import GLASS, Section, write_svs
from bagflow.errors import InputError
from bagflow.readers.base import Pixels

SIDE_PX = 1024
PATIENTS, EXTERNAL_PATIENTS = 36, 12
CONFIG = """\
study: biopsies
samples: slides.csv
clinical: {path: patients.csv, patient_id: Study no}
targets:
  cancer:
    column: Diagnosis
    classes: {benign: [Benign, No tumour], cancer: [Adenocarcinoma, AdenoCa]}
    positive: cancer
    missing: [Awaiting review]
  os: {task: survival, start: Biopsy date, end: Last seen, event: Status, unit: years}
covariates: [Age, Sex]
subgroups: [Sex]
models: [linear]
evaluation: {folds: 3}
"""
WRITTEN = ("config.yaml", "slides.csv", "patients.csv", "slides", "north", "new")


@dataclass(frozen=True)
class Patient:
    tumour_size: float
    """The tumour's width, as a share of the largest. It is 0 without a tumour."""
    age: int
    is_female: bool
    biopsy: date
    last_seen: date
    died: bool


class Biopsies:
    """Cuts small slides from one benign section, and sets a piece of one tumour into them."""

    def __init__(self, rng: np.random.Generator) -> None:
        benign, malignant = Section(rng, with_tumour=False), Section(rng, with_tumour=True)
        self.rng, self.benign, self.malignant = rng, benign, malignant
        self.pictures = Image.fromarray(benign.pixels()), Image.fromarray(malignant.pixels())

    def pixels(self, tumour_size: float) -> Pixels:
        middle, rng = np.full(2, SIDE_PX / 2), self.rng
        picture = self._piece(self.pictures[0], self.benign.tissue, rng.uniform(-1, 1, 2) * (600, 300), 0)
        if tumour_size:
            tumour, turn, shift = self.malignant.tumour, rng.uniform(0, 360), rng.uniform(-120, 120, 2)
            outline = affinity.translate(tumour, *(middle + shift - tumour.centroid.coords[0]))
            outline = affinity.scale(outline, tumour_size, tumour_size, origin="centroid")
            piece = self._piece(self.pictures[1], tumour, -shift, turn)
            picture.paste(piece, mask=_mask(outline).rotate(turn))
        glass = Image.new("RGB", picture.size, (GLASS,) * 3)
        picture = Image.composite(picture, glass, _mask(self.benign.blob(middle, middle * 0.86)))
        stain = rng.uniform(0.92, 1.08)  # no two slides stain alike
        return np.asarray(picture.point(lambda level: min(255, GLASS * (level / GLASS) ** stain)))

    def _piece(
        self, picture: Image.Image, around: shapely.Geometry, shift: object, turn: float
    ) -> Image.Image:
        x, y = (np.add(around.centroid.coords[0], np.asarray(shift)) - SIDE_PX / 2).astype(int).tolist()
        piece = picture.crop((x, y, x + SIDE_PX, y + SIDE_PX))
        return piece.rotate(turn, Image.Resampling.BILINEAR) if turn else piece


def write_example(folder: Path) -> None:
    """Write the study's slides, tables and config, a second hospital's cohort and two new slides."""
    if taken := [name for name in WRITTEN if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists already, and was left as it is. Choose another folder.")
    rng, biopsies = np.random.default_rng(0), Biopsies(np.random.default_rng(1))

    def write_slide(name: str, tumour_size: float) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_svs(folder / name, biopsies.pixels(tumour_size))

    patients = {f"P{n:02}": _patient(rng, has_tumour=n % 2 == 0) for n in range(1, PATIENTS + 2)}
    slides = {f"slides/{name}-A.svs": name for name in list(patients)[:PATIENTS]} | {
        "slides/P02-B.svs": "P02"
    }
    for path, name in slides.items():
        write_slide(path, patients[name].tumour_size)
    _write_lines(folder / "slides.csv", "path,patient_id", *map(",".join, sorted(slides.items())))
    _write_lines(folder / "patients.csv", *_hospital_export(patients))

    rows = ["path,patient_id,Histology,age_years,Sex,Biopsy date,Last seen,Status"]
    for n in range(1, EXTERNAL_PATIENTS + 1):
        patient = _patient(rng, has_tumour=n % 2 == 0)
        write_slide(f"north/N{n:02}.svs", patient.tumour_size)
        rows.append(
            f"N{n:02}.svs,N{n:02},{'Adenocarcinoma' if patient.tumour_size else 'Benign'},{patient.age},"
            f"{'MF'[patient.is_female]},{patient.biopsy},{patient.last_seen},{int(patient.died)}"
        )
    _write_lines(folder / "north/cohort.csv", *rows)
    write_slide("new/X1.svs", 0)
    write_slide("new/X2.svs", 0.8)
    (folder / "config.yaml").write_text(CONFIG, encoding="utf-8")


def _patient(rng: np.random.Generator, has_tumour: bool) -> Patient:
    size, age = rng.uniform(0.5, 1) * has_tumour, int(rng.integers(45, 86))
    death = rng.exponential(3000 / np.exp(3 * size**2 + 0.04 * (age - 65)))
    follow_up, biopsy = rng.uniform(1200, 2200), date(2015, 1, 1) + timedelta(int(rng.integers(1000)))
    last_seen = biopsy + timedelta(1 + int(min(death, follow_up)))
    return Patient(size, age, rng.random() < 0.5, biopsy, last_seen, death < follow_up)


def _hospital_export(patients: dict[str, Patient]) -> list[str]:
    """Write the table with a title, semicolons, day-first dates, several spellings and gaps."""
    lines = [
        "Colorectal biopsy audit;;;;;;",
        ";;;;;;",
        "Study no;Diagnosis;Age;Sex;Biopsy date;Last seen;Status",
    ]
    for n, (name, patient) in enumerate(patients.items(), 1):
        spellings = (
            ("Adenocarcinoma", "AdenoCa", "adenocarcinoma ")
            if patient.tumour_size
            else ("No tumour", "Benign", "benign")
        )
        cells = [
            name.lower() if n == 3 else name,
            "Awaiting review" if n == 5 else spellings[n % 3],
            "n/a" if n == 4 else str(patient.age),
            "MF"[patient.is_female],
            f"{patient.biopsy:%d/%m/%Y}",
            f"{patient.last_seen:%d/%m/%Y}",
            "Dead" if patient.died else "Alive",
        ]
        lines.append(";".join(cells))
    return lines


def _mask(outline: shapely.Polygon) -> Image.Image:
    mask = Image.new("L", (SIDE_PX, SIDE_PX))
    ImageDraw.Draw(mask).polygon(outline.exterior.coords, fill=255)
    return mask.filter(ImageFilter.BoxBlur(2))


def _write_lines(path: Path, *lines: str) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
