"""The bag that every format must give of the scene."""

from tests.slides.scenes import error, read_bag, scene, shrunk

PIXELS = scene()
TISSUE_TILES = [(x, y) for y in (256, 512, 768) for x in (256, 512, 768, 1024)]
HALF_MICRON = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter", "metadata": None}


def assert_scene(path, decoder, most_error=3.5, origins=((0, 0),), **columns):
    tile_set, tiles, used = read_bag(path, **columns)
    assert (used, tile_set.mpp, tile_set.extent) == (decoder, 0.5, 256)
    assert set(tiles) == {(x + left, y + top) for x, y in TISSUE_TILES for left, top in origins}
    step = int(tile_set.downsample)
    for left, top in origins:
        for x, y in TISSUE_TILES:
            assert error(tiles[x + left, y + top], PIXELS[y : y + 256, x : x + 256]) <= most_error
        seen = tile_set.overview[top // step :, left // step :][: 1280 // step, : 1536 // step]
        assert error(seen, shrunk(PIXELS, step)) < 4
    return tile_set
