# Camelyon16 as the DSMIRL paper probably ran it: three times 3-fold over all slides. See docs/camelyon16.md.
#   bagflow camelyon16 /data/CAMELYON16 --cross-validation --out camelyon16-cv.csv
#   snakemake all ablation --cores all --configfile config/examples/camelyon16-cv.yaml
samples: camelyon16-cv.csv
study: camelyon16-cv
paper: camelyon16
models: [dsmirl, max, mean, attmil, dsmil, clam_sb, clam_mb, transmil]
evaluation: {folds: 3, repeats: 3}
