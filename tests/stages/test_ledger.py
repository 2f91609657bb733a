"""Which failures are remembered, and which results outlive a change."""

import os
from contextlib import chdir

import pytest

from bagflow.errors import InputError
from bagflow.stages import tile
from bagflow.stages.requests import Receipt
from bagflow.study.manifest import make_plan
from bagflow.study.paths import OF_A_STUDY, discard_stale
from tests.slides.scenes import corrupt_tiles, scene, write_svs


def only_shard(**config):
    (shard,) = make_plan({"samples": "sheet.csv", "study": "s", **config}).shards.values()
    return shard


@pytest.fixture
def slide(tmp_path):
    (tmp_path / "sheet.csv").write_text("path\na.svs")
    with chdir(tmp_path):
        yield write_svs(tmp_path / "a.svs", scene(), steps=())


def test_a_node_that_lacks_the_disk_excludes_nothing(slide):
    shard = only_shard()
    away = slide.rename("away")
    with pytest.raises(InputError, match="mounted"):
        tile.run(shard, 1)
    away.rename(slide)
    assert not only_shard().receipt("tile").exists()
    tile.run(shard, 1)
    assert not Receipt.load(shard.receipt("tile")).failures


def test_raising_the_limit_brings_a_corrupt_slide_back(slide):
    corrupt_tiles(slide, [(x, y) for x in range(4) for y in range(3)])
    tile.run(strict := only_shard(), 1)
    assert Receipt.load(strict.receipt("tile")).failures
    assert not only_shard(tiling={"max_corrupt": 0.9}).receipt("tile").exists()


def test_only_results_of_an_earlier_cohort_are_discarded(tmp_path):
    old = ["models/max/a", "heatmaps/max/a", "ablation/metrics.csv", "ablation.html", "models/dsmirl/a"]
    new = ["models/mean/a", "instances/mean.parquet", "instances/dsmirl.parquet"]
    for moment, names in enumerate((old, ["folds.csv", "work/study.json"], new)):
        for path in (tmp_path / name for name in names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            for touched in (path, path.parent):
                os.utime(touched, (moment, moment))
    discard_stale(tmp_path, ["dsmirl"], OF_A_STUDY)
    kept = [name for name in old + new if (tmp_path / name).exists()]
    assert kept == ["models/dsmirl/a", "models/mean/a", "instances/dsmirl.parquet"]
