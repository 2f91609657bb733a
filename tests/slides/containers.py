"""Writers of CZI, VSI, Zarr and DICOM slides around given pixels of 0.5 µm. Each has a flat green label."""

import struct

import imagecodecs
import numpy as np
import pydicom
import simplejpeg
import zarr
from pydicom import uid
from pydicom.encaps import encapsulate, encapsulate_extended

from tests.slides import vendors
from tests.slides.scenes import shrunk

GREEN = (0, 200, 0)


def label_like(pixels, factor=2):
    """A label with the very shape of a level, which is the hardest to tell from one."""
    return np.full(shrunk(pixels, factor).shape, GREEN, np.uint8)


def pieces(pixels, side, advance=None):
    """Each square's x, y and pixels, row by row."""
    height, width = pixels.shape[:2]
    steps = [range(0, length, advance or side) for length in (height, width)]
    return [(x, y, pixels[y : y + side, x : x + side]) for y in steps[0] for x in steps[1]]


def czi_fields(pixels, at=(0, 0), side=700, steps=(2,), **dimensions):
    """One scene: overlapping fields of view, and pyramid tiles that are padded in black as ZEN's may be."""
    fields = [
        {"x": at[0] + x, "y": at[1] + y, "pixels": field, "M": number}
        for number, (x, y, field) in enumerate(pieces(pixels, side, side - 60))
    ]
    for step in steps:
        level = np.pad(shrunk(pixels, step), ((0, 200), (0, 200), (0, 0)))
        fields += [
            {"x": at[0] + x * step, "y": at[1] + y * step, "pixels": tile, "step": step}
            for x, y, tile in pieces(level, 1024)
        ]
    return [{"C": 0, "S": 0, **dimensions, **field} for field in fields]


def _czi_data(pixels, compression):
    if compression == 4:
        return imagecodecs.jpegxr_encode(np.ascontiguousarray(pixels), level=0.85)
    data = np.ascontiguousarray(pixels[..., ::-1])
    if compression == 6 and pixels.dtype == np.uint16:
        return b"\3\1\1" + imagecodecs.zstd_encode(data.view(np.uint8).reshape(-1, 2).T.tobytes())
    if compression in (5, 6):
        return b"\1" * (compression - 5) + imagecodecs.zstd_encode(data.tobytes())
    return data.tobytes()


def write_czi(path, fields, compression=0):
    def add(name, body):
        start = file.tell()
        body += bytes(-len(body) % 32)
        file.write(struct.pack("<16sqq", name, len(body), len(body)) + body)
        return start

    def subblock(x, y, pixels, step=1, **others):
        height, width = pixels.shape[:2]
        spans = [("X", x, width * step, width), ("Y", y, height * step, height)]
        spans += [(name, index, 1, 1) for name, index in others.items()]
        pixel_type = 0 if pixels.ndim == 2 else 2 + pixels.itemsize
        entry = struct.pack(
            "<2siqiib5xi", b"DV", pixel_type, file.tell(), 0, compression, step > 1, len(spans)
        )
        entry += b"".join(struct.pack("<4sii4xi", name.encode(), *span) for name, *span in spans)
        data = _czi_data(pixels, compression)
        add(b"ZISRAWSUBBLOCK", (struct.pack("<iiq", 0, 0, len(data)) + entry).ljust(256, b"\0") + data)
        return entry

    boxes = np.array([(f["x"], f["y"], *f["pixels"].shape[1::-1]) for f in fields if "step" not in f])
    width, height = (boxes[:, :2] + boxes[:, 2:]).max(axis=0) - boxes[:, :2].min(axis=0)
    distances = "".join(f'<Distance Id="{axis}"><Value>5E-07</Value></Distance>' for axis in "XY")
    xml = f"""<ImageDocument><Metadata><Information><Image><SizeX>{width}</SizeX><SizeY>{height}</SizeY>
        <SizeS>{len({field["S"] for field in fields})}</SizeS></Image></Information>
        <Scaling><Items>{distances}</Items></Scaling></Metadata></ImageDocument>""".encode()
    label = simplejpeg.encode_jpeg(np.full((640, 768, 3), GREEN, np.uint8))
    with path.open("wb") as file:
        add(b"ZISRAWFILE", bytes(512))
        entries = b"".join([subblock(**field) for field in fields])
        attachment = struct.pack("<2s10xq20x8s80s", b"A1", file.tell(), b"JPG", b"Label")
        add(b"ZISRAWATTACH", struct.pack("<i12x128s112x", len(label), attachment) + label)
        attachments = add(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + attachment)
        metadata = add(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
        directory = add(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(fields)) + entries)
        file.seek(directory + 24)
        file.write(struct.pack("<q", 128 + len(entries)))
        file.seek(32)
        file.write(struct.pack("<ii44xqqiq", 1, 0, directory, metadata, 0, attachments))
    return path


def write_ets(path, pixels, size=None, steps=(1, 2, 4)):
    """One image of a VSI. If `size` is given, the rest of it is white."""

    def encode(tile):
        return simplejpeg.encode_jpeg(tile.copy(), 90, colorsubsampling="420")

    path.parent.mkdir(parents=True)
    white = encode(np.full((512, 512, 3), 255, np.uint8))
    width, height = size or pixels.shape[1::-1]
    start, body, table = 292, bytearray(), []
    for level, step in enumerate(steps):
        squares = pieces(vendors.padded(shrunk(pixels, step), 512), 512)
        tiles = {(x // 512, y // 512): encode(tile) for x, y, tile in squares}
        for row, column in np.ndindex(-(-height // step // 512), -(-width // step // 512)):
            data = tiles.get((column, row), white)
            table.append(
                struct.pack("<5iqII", 4, column, row, 0, level, start + len(body), len(data), len(table))
            )
            body += data
    header = struct.pack("<4s3IQ2IQI20x", b"SIS", 64, 2, 4, 64, 228, 0, start + len(body), len(table))
    header += struct.pack("<4s9I68x40s2I72x", b"ETS", 0x30003, 2, 3, 4, 2, 90, 512, 512, 1, b"\xff" * 3, 0, 1)
    path.write_bytes(header + body + b"".join(table))


def _vsi_volume(*fields):
    """Each field is its type, its tag, a second tag or None, and its bytes."""
    body = b""
    for number, (kind, tag, second, data) in enumerate(fields, 1):
        data, size = data if second is None else struct.pack("<i", second) + data, len(data)
        following = 24 + len(body) + 16 + len(data) if number < len(fields) else 0
        body += struct.pack("<4I", kind, tag, following, 0 if kind == 0x90000001 else size) + data
    return struct.pack("<H2sIqI4x", 24, b"IS", 1, 24, len(fields)) + body


def write_vsi(path, *scans, overview="Overview"):
    """The overview is larger than the scans, as it is beside a small biopsy."""
    green = np.full((2048, 2560, 3), GREEN, np.uint8)
    images = {1: (overview, 3.5, green)} | {10001 + i: ("20x", 0.5, scan) for i, scan in enumerate(scans)}
    volumes = []
    for number, (name, mpp, pixels) in images.items():
        write_ets(path.parent / f"_{path.stem}_" / f"stack{number}" / "frame_t.ets", pixels)
        boundary = _vsi_volume((0x103, 2053, None, struct.pack("<4i", 0, 0, *pixels.shape[1::-1])))
        properties = _vsi_volume(
            (0x104, 2019, None, struct.pack("<2d", mpp, mpp)), (0x2000, 2030, None, name.encode("utf-16-le"))
        )
        frame = _vsi_volume((0x90000001, 2018, None, boundary))
        image = _vsi_volume((0x98000000, 2002, 0, frame), (0x90000001, 2005, None, properties))
        volumes.append((0x98000000, 2001, number, image))
    body = _vsi_volume((0x98000000, 2000, 0, _vsi_volume(*volumes)))
    start, photograph = 8 + len(body), green[:1280, :1536].tobytes()
    tags = {256: 1536, 257: 1280, 258: 8, 259: 1, 262: 2, 273: start, 277: 3, 278: 1280, 279: len(photograph)}
    page = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", t, 4, 1, v) for t, v in tags.items())
    path.write_bytes(
        b"II*\0" + struct.pack("<I", start + len(photograph)) + body + photograph + page + bytes(4)
    )
    return path


def write_ome_zarr(path, pixels, name="", version=2, axes="tczyx", steps=(1, 4), chunk=512, **options):
    """One image. Its axes of time and depth have a length of 1."""
    group = zarr.create_group(path, zarr_format=version)
    datasets = []
    for number, step in enumerate(steps):
        level = pixels[::step, ::step] if pixels.itemsize > 1 else shrunk(pixels, step)
        level = np.einsum(f"tzyxc->{axes}", level[None, None]).astype(pixels.dtype)
        chunks = [chunk if axis in "yx" else 3 if axis == axes[-1] else 1 for axis in axes]
        group.create_array(str(number), data=level, chunks=chunks, **options)
        scale = [500.0 * step if axis in "yx" else 1.0 for axis in axes]
        datasets.append(
            {"path": str(number), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        )
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    described = [{"name": axis, **kinds.get(axis, {"type": "space", "unit": "nanometer"})} for axis in axes]
    attributes = {"multiscales": [{"name": name, "axes": described, "datasets": datasets}]}
    group.attrs.update(attributes if version == 2 else {"ome": {"version": "0.5", **attributes}})
    return path


def write_zarr_series(path, *images, **options):
    """Several named images, as bioformats2raw lays them out."""
    zarr.create_group(path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    for number, (name, pixels) in enumerate(images):
        write_ome_zarr(path / str(number), pixels, name, **options)
    return path


def recode_dicom(file, pixels, syntax, photometric, encode, index="basic", **elements):
    """Give a file of `vendors.write_dicom` other frames. `index` is the kind of its table of offsets."""
    data = pydicom.dcmread(file)
    frames = [
        encode(tile.copy()) for _, _, tile in pieces(vendors.padded(pixels, vendors.TILE), vendors.TILE)
    ]
    data.file_meta.TransferSyntaxUID, data.PhotometricInterpretation = syntax, photometric
    del data.PixelData
    if syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian):
        data.PixelData = b"".join(frames)
    elif index == "extended":
        data.PixelData, data.ExtendedOffsetTable, data.ExtendedOffsetTableLengths = encapsulate_extended(
            frames
        )
    else:
        data.PixelData = encapsulate(frames, 2 if index == "basic" else 1, has_bot=index == "basic")
    data.update(elements)
    data["PixelData"].VR = "OB"
    pydicom.dcmwrite(file, data, implicit_vr=syntax == uid.ImplicitVRLittleEndian, little_endian=True)
    return file


def add_dicom_label(file, pixels, kind="LABEL"):
    """Add a photograph to the series of this file."""
    data, label = pydicom.dcmread(file), label_like(pixels, 4)
    (written,) = vendors.write_dicom(file.parent, label, kind, (1,), data.PhotometricInterpretation)
    photograph = pydicom.dcmread(written)
    photograph.SeriesInstanceUID = data.SeriesInstanceUID
    photograph.ImageType = ["ORIGINAL", "PRIMARY", kind, "NONE"]
    photograph.save_as(written)
    return written
