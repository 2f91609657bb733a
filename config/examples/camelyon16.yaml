# Camelyon16 with its official split: train on 270 slides, test on 129. See docs/camelyon16.md.
#   bagflow camelyon16 /data/CAMELYON16
#   snakemake all ablation --cores all --configfile config/examples/camelyon16.yaml
samples: camelyon16.csv
study: camelyon16
paper: camelyon16
models: [dsmirl, max, mean, attmil, dsmil, clam_sb, clam_mb, transmil]
evaluation: {repeats: 3}
