"""The least that OpenSlide accepts as each vendor's format, around given pixels of 0.5 µm."""

import struct

import numpy as np
import pydicom
import simplejpeg
import tifffile
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, VLWholeSlideMicroscopyImageStorage, generate_uid

from tests.slides.scenes import YCBCR_JPEG, shrunk

TILE = 256
TILED = {"tile": (TILE, TILE), "metadata": None, **YCBCR_JPEG}


def padded(pixels, multiple):
    height, width = (-side % multiple for side in pixels.shape[:2])
    return np.pad(pixels, ((0, height), (0, width), (0, 0)), constant_values=255)


def jpeg_tiles(pixels):
    whole = padded(pixels, TILE)
    return {
        (x // TILE, y // TILE): simplejpeg.encode_jpeg(whole[y : y + TILE, x : x + TILE].copy(), 90)
        for y in range(0, len(whole), TILE)
        for x in range(0, whole.shape[1], TILE)
    }


def write_philips(path, pixels, steps=(1, 2, 4)):
    def spacing(step):
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{step / 2000}" "{step / 2000}"</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(s)}</DataObject>' for s in steps
    )
    xml = f"""<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>
        <DataObject ObjectType="DPScannedImage"><Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>
        {spacing(1)}
        <Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{levels}</Array></Attribute>
        </DataObject></Array></Attribute></DataObject>"""
    with tifffile.TiffWriter(path) as tiff:
        for step in steps:
            level = padded(shrunk(pixels, step), 512)
            tiff.write(level, description=xml, software="Philips DP v1.0", subfiletype=int(step > 1), **TILED)
    return path


def write_scn(path, pixels, origins=((1024, 512),), objectives=(20,)):
    """A copy of the pixels at each origin, on a canvas of 5,120 by 2,560 px that has a green macro image."""

    def image(pages, size_px, origin, objective):
        sizes = "".join(
            f'<dimension sizeX="{page.shape[1]}" sizeY="{page.shape[0]}" r="{r}" ifd="{len(written) + r}"/>'
            for r, page in enumerate(pages)
        )
        written.extend(pages)
        view = 'sizeX="{}" sizeY="{}" offsetX="{}" offsetY="{}"'.format(
            *(500 * v for v in (*size_px, *origin))
        )
        return f"""<image name="image{len(written)}"><creationDate>2020</creationDate>
            <device model="SCN400" version="1"/>
            <pixels sizeX="{pages[0].shape[1]}" sizeY="{pages[0].shape[0]}">{sizes}</pixels><view {view}/>
            <scanSettings><objectiveSettings><objective>{objective}</objective></objectiveSettings>
            <illuminationSettings><numericalAperture>0.4</numericalAperture>
            <illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings></image>"""

    written = []
    macro = np.full((256, 512, 3), (0, 200, 0), np.uint8)
    images = image([macro, shrunk(macro, 2)], (5120, 2560), (0, 0), 1) + "".join(
        image([pixels, shrunk(pixels, 4)], pixels.shape[1::-1], *placing)
        for placing in zip(origins, objectives, strict=True)
    )
    xml = f"""<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
        <collection sizeX="{5120 * 500}" sizeY="{2560 * 500}">{images}</collection></scn>"""
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for number, page in enumerate(written):
            tiff.write(
                page, description=None if number else xml, resolution=(2e4, 2e4), resolutionunit=3, **TILED
            )
    return path


def write_bif(path, pixels, direction="RIGHT", overlap=32):
    """Each stored tile repeats `overlap` pixels of its neighbours."""
    advance = TILE - overlap
    ys, xs = (
        np.concatenate([np.arange(start, start + TILE) for start in range(0, side - overlap, advance)])
        for side in pixels.shape[:2]
    )
    stored = np.pad(pixels, ((0, TILE), (0, TILE), (0, 0)), mode="edge")[ys][:, xs]
    rows, columns = len(ys) // TILE, len(xs) // TILE
    joints = "".join(
        f'<TileJointInfo Direction="{way}" Tile1="{first}" Tile2="{first + 1}" Confidence="100" '
        f'OverlapX="{overlap}" OverlapY="{overlap}"/>'
        for way, first in ((direction, 1), ("UP", columns))
    )
    stitching = f"""<EncodeInfo><SlideStitchInfo><ImageInfo AOIScanned="1" Width="{TILE}" Height="{TILE}"
        NumRows="{rows}" NumCols="{columns}" Pos-X="0" Pos-Y="0">{joints}</ImageInfo></SlideStitchInfo>
        <AoiOrigin><AOI0 OriginX="0" OriginY="0"/></AoiOrigin></EncodeInfo>"""

    def xmp(text):
        return [(700, 1, len(text) + 1, text.encode() + b"\0", True)]

    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        label = np.full((64, 64, 3), (0, 200, 0), np.uint8)
        scanner = xmp('<iScan Magnification="20" ScanRes="0.5"/>')
        tiff.write(label, description="Label Image", extratags=scanner, **TILED)
        tiff.write(stored, description="level=0 mag=20 quality=90", extratags=xmp(stitching), **TILED)
        tiff.write(shrunk(stored, 2), description="level=1 mag=10 quality=90", **TILED)
    return path


def write_mrxs(path, pixels, origin_tiles=(4, 2)):
    """The canvas is unscanned, and so transparent, above and to the left of the pixels."""
    tiles = {(x + origin_tiles[0], y + origin_tiles[1]): tile for (x, y), tile in jpeg_tiles(pixels).items()}
    across, down = (last + 1 for last in max(tiles))
    folder = path.with_suffix("")
    folder.mkdir()
    path.write_bytes(simplejpeg.encode_jpeg(np.full((512, 512, 3), (0, 200, 0), np.uint8)))
    (folder / "Data0000.dat").write_bytes(b"".join(tiles.values()))
    starts = np.cumsum([0, *map(len, tiles.values())])
    records = [(y * across + x, starts[i], len(tile), 0) for i, ((x, y), tile) in enumerate(tiles.items())]
    # Version, slide id, two root pointers, the level's pointer, an empty first page, and one page of records.
    words = [16, 0, 20, 0, 28, len(records), 0, *np.ravel(records)]
    (folder / "Index.dat").write_bytes(b"01.02abc" + struct.pack(f"<{len(words)}i", *words))
    settings = f"""[GENERAL] SLIDE_ID=abc IMAGENUMBER_X={across} IMAGENUMBER_Y={down}
        [HIERARCHICAL] HIER_COUNT=1 NONHIER_COUNT=0 INDEXFILE=Index.dat HIER_0_NAME=Slide~zoom~level
        HIER_0_COUNT=1 HIER_0_VAL_0_SECTION=LEVEL [DATAFILE] FILE_COUNT=1 FILE_0=Data0000.dat
        [LEVEL] IMAGE_CONCAT_FACTOR=0 OVERLAP_X=0 OVERLAP_Y=0 IMAGE_FORMAT=JPEG IMAGE_FILL_COLOR_BGR=16777215
        MICROMETER_PER_PIXEL_X=0.5 MICROMETER_PER_PIXEL_Y=0.5
        DIGITIZER_WIDTH={TILE} DIGITIZER_HEIGHT={TILE}"""
    (folder / "Slidedat.ini").write_text("\n".join(settings.split()).replace("~", " "))
    return path


def write_dicom(folder, pixels, name="slide", steps=(1, 4), photometric="YBR_FULL_422"):
    """One file a level. Returns them, finest first."""
    folder.mkdir(exist_ok=True)
    for step in steps:
        level, data = shrunk(pixels, step), pydicom.Dataset()
        frames = list(jpeg_tiles(level).values())
        data.file_meta = pydicom.dataset.FileMetaDataset()
        data.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
        data.SOPClassUID = VLWholeSlideMicroscopyImageStorage
        data.SOPInstanceUID = generate_uid(entropy_srcs=[name, str(step)])
        data.SeriesInstanceUID = generate_uid(entropy_srcs=[name])
        data.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
        data.DimensionOrganizationType, data.PhotometricInterpretation = "TILED_FULL", photometric
        data.TotalPixelMatrixRows, data.TotalPixelMatrixColumns = level.shape[:2]
        data.Rows = data.Columns = TILE
        data.SamplesPerPixel, data.PlanarConfiguration, data.PixelRepresentation = 3, 0, 0
        data.BitsAllocated, data.BitsStored, data.HighBit = 8, 8, 7
        measures, shared = pydicom.Dataset(), pydicom.Dataset()
        measures.PixelSpacing = [step / 2000] * 2
        shared.PixelMeasuresSequence = [measures]
        data.SharedFunctionalGroupsSequence = [shared]
        data.NumberOfFrames, data.PixelData = len(frames), encapsulate(frames)
        data.save_as(folder / f"{name}-{step}.dcm", enforce_file_format=True)
    return [folder / f"{name}-{step}.dcm" for step in steps]


def write_ome(path, *scans, mpp=0.5, planes=False, **options):
    """Each scan is a name and its pixels, with a reduced level in a SubIFD."""
    sizes = {"PhysicalSizeX": mpp * 1000, "PhysicalSizeY": mpp * 1000}
    sizes |= {"PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm"}
    options = {"tile": (TILE, TILE), **YCBCR_JPEG, **options}
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for name, pixels in scans:
            full, small = (np.moveaxis(p, 2, 0) if planes else p for p in (pixels, shrunk(pixels, 4)))
            tiff.write(full, subifds=1, metadata={"Name": name, **sizes}, **options)
            tiff.write(small, subfiletype=1, metadata=None, **options)
    return path
