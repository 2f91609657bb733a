"""No label or macro image reaches an overview, a tile or the viewer. Here they are all flat green."""

import numpy as np
import pytest
import tifffile

from bagflow.cohort.sample import ImageSource
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.regions import RegionReader
from tests.slides import containers, vendors
from tests.slides.containers import GREEN, label_like
from tests.slides.expected import HALF_MICRON, PIXELS
from tests.slides.scenes import read_bag, write_svs

LABEL = label_like(PIXELS)


def with_page(path, label=LABEL, **options):
    tifffile.imwrite(path, label, append="force", **{"metadata": None, **options})
    return path


def generic(path, **options):
    tifffile.imwrite(path, PIXELS, tile=(256, 256), **HALF_MICRON)
    return with_page(path, tile=(256, 256), **options)


def dicom(folder, photometric):
    (level,) = vendors.write_dicom(folder, PIXELS, steps=(1,), photometric=photometric)
    return [containers.add_dicom_label(level, PIXELS, kind) for kind in ("OVERVIEW", "LABEL")][-1]


WRITERS = {
    "a.svs": lambda path: write_svs(path, PIXELS),
    "tiled-label.svs": lambda path: with_page(
        write_svs(path, PIXELS), tile=(256, 256), description="Aperio Image Library\nmacro 768x640"
    ),
    "named.tif": lambda path: generic(path, description="Label"),
    "unnamed.tif": lambda path: generic(path, label=np.full((500, 600, 3), GREEN, np.uint8)),
    "a.ome.tif": lambda path: vendors.write_ome(path, ("macro image", LABEL), ("", PIXELS), ("label", LABEL)),
    "philips.tiff": lambda path: with_page(vendors.write_philips(path, PIXELS), description="Label"),
    "a.scn": lambda path: vendors.write_scn(path, PIXELS),
    "dissimilar.scn": lambda path: vendors.write_scn(path, PIXELS, ((1024, 512), (3072, 1024)), (20, 21)),
    "a.bif": lambda path: vendors.write_bif(path, PIXELS),
    "a.mrxs": lambda path: vendors.write_mrxs(path, PIXELS),
    "dicom": lambda path: dicom(path, "YBR_FULL_422"),
    "dicom-ybr-full": lambda path: dicom(path, "YBR_FULL"),
    "openslide.czi": lambda path: containers.write_czi(path, containers.czi_fields(PIXELS)),
    "a.czi": lambda path: containers.write_czi(path, containers.czi_fields(PIXELS, Z=0)),
    "a.vsi": lambda path: containers.write_vsi(path, PIXELS),
    "other-language.vsi": lambda path: containers.write_vsi(path, PIXELS, overview="Übersicht"),
    "a.zarr": lambda path: containers.write_zarr_series(
        path, ("label image", LABEL), ("", PIXELS), ("macro image", LABEL)
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_no_label_is_read(tmp_path, name):
    path = WRITERS[name](tmp_path / name)
    tile_set, tiles, _ = read_bag(path)
    assert len(tiles) >= 12
    with open_slide(ImageSource(path=path)) as slide:
        regions = RegionReader(slide)
        views = [regions.read_region(0, 0, 256, 256, 2**zoom) for zoom in range(8)]
    for picture in (tile_set.overview, *tiles.values(), *views):
        assert not ((picture[..., 0] < 50) & (picture[..., 1] > 150)).any()
