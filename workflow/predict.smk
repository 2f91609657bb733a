# A model applied to new samples, as jobs for a cluster. `bagflow predict --snakemake` plans it and runs this.

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/prediction.smk"
include: "rules/resources.smk"
include: "rules/features.smk"
include: "rules/heatmaps.smk"
include: "rules/score.smk"
include: "rules/prediction_report.smk"


rule all:
    default_target: True
    input:
        all_shards_done,
        rules.prediction_report.output,


onstart:
    start()


onsuccess:
    say_closing_lines()


onerror:
    say_closing_lines()
