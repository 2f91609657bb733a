"""The CPU time of drawing and reporting, and the pages' sizes, on a made-up study of copies of one slide.

python -m benchmarks.report FOLDER PATIENTS SLIDE
"""

import sys
from pathlib import Path
from time import process_time

from bagflow.render.heatmaps import draw_heatmaps
from bagflow.render.report.masks import write_masks_page
from bagflow.render.report.study import write_report
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from tests.evaluation.predictors import TWO
from tests.render.studies import fabricate

MODELS = ["ensemble", "dsmirl", "linear"]

if __name__ == "__main__":
    paths, patients, slide = ResultPaths(Path(sys.argv[1])), int(sys.argv[2]), Path(sys.argv[3]).absolute()
    config = fabricate(paths.folder, TWO, patients, slide=slide, drawn=False, models=MODELS)
    study = Study.load(paths.study)
    for stage, run in {
        f"heatmaps of {len(MODELS)} models": lambda: draw_heatmaps(study, MODELS, paths, 1),
        "masks": lambda: write_masks_page(study, paths, 1),
        "report": lambda: write_report(study, config, paths),
    }.items():
        start = process_time()
        run()
        print(f"{stage}: {process_time() - start:.1f} s")
    for page in map(paths.page, ("report", "masks")):
        print(f"{page.name}: {page.stat().st_size / 1e6:.1f} MB")
