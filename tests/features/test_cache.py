"""Which failures are remembered."""

from contextlib import chdir

import pytest

from bagflow.config import load_config
from bagflow.errors import InputError
from bagflow.study.planning import plan_study
from tests.slides.scenes import corrupt_tiles, scene, write_svs


def waiting(**config):
    return list(plan_study(load_config({"samples": "sheet.csv", "study": "s", **config})).shards.values())


@pytest.fixture
def slide(tmp_path):
    (tmp_path / "sheet.csv").write_text("path\na.svs")
    with chdir(tmp_path):
        yield write_svs(tmp_path / "a.svs", scene(), steps=())


def test_a_node_that_lacks_the_disk_excludes_nothing(slide):
    (shard,) = waiting()
    away = slide.rename("away")
    with pytest.raises(InputError, match="mounted"):
        shard.tile(1)
    away.rename(slide)
    assert waiting()
    shard.tile(1)
    assert shard.entries[0].tile_set.exists()


def test_raising_the_limit_brings_a_corrupt_slide_back(slide):
    corrupt_tiles(slide, [(x, y) for x in range(4) for y in range(3)])
    waiting()[0].tile(1)
    assert not waiting()
    assert waiting(tiling={"max_corrupt": 0.9})
