# The sheet (CSV, TSV or xlsx): one row a slide or volume. Without one, the demo runs.
samples: null

# The folder to search, with its subfolders, for a sheet that names slides by `slide_id`, not `path`.
slides: null

# A table with one row a patient, to join to the sheet: its path, or {path: ..., patient_id: HEADING}.
clinical: null

# Your sheet's headings where they differ from ours, as in {label: Diagnosis, patient_id: MRN}.
columns: {}

# Without a patient column: a regular expression for the part of a sample's name that is its patient.
patient_pattern: null

# The decimal mark, for a column of numbers such as 1,234 that can be read in two ways.
decimal: null

# Keep only the rows with these values, as in {Site: [Leeds, Oslo]}. Either table may have the column.
where: {}

# Drop the rows with these values, as in {Specimen: [biopsy]}.
without: {}

# What a label describes: all of a patient's samples together, or each sample alone.
bag: patient

# The class with no finding, if there is one. Names such as 0, no and normal are recognised.
negative: null

# Of two classes, the one to find; the other is then negative. Names such as 1 and yes are recognised.
positive: null

# The classes of an annotation that outline the lesion, or a mask's values. By default, such as Tumor.
lesion_classes: []

# What to predict in place of `label`, by name, as in {age: {task: regression, column: Age}}.
targets: {}

# Columns for a clinical model, with which the images are compared and combined, as in [Age, Stage].
covariates: []

# Columns by which results are broken down, as in [Sex, {column: Age, cuts: [65]}].
subgroups: []

# Cohorts that every model is tested on, by name, as in {oslo: {samples: oslo/slides.csv}}.
external: {}

# How patients are held out.
evaluation:
  # Folds of cross-validation over patients. A `split` or `fold` column in the sheet replaces them.
  folds: 5
  # Folds made elsewhere: an earlier study's folds.csv, or CLAM's or TransMIL's files or their folder.
  splits: []
  # sites: each `site` of the sheet is a fold, tested by a model that was trained on the other sites.
  hold_out: patients
  # How many times to repeat it all, with other folds and other starting weights.
  repeats: 1
  # Decides the folds and the starting weights.
  seed: 0
  # The share of a fold's training patients in each inner fold, which chooses epochs and thresholds.
  validation: 0.2
  # For screening with two classes: the share of positive patients that the call must find, as in 0.95.
  sensitivity: null
  # The share of positive patients where the model will be used. By default that of the cohort.
  prevalence: null

# Results go to results/<study>/. By default <the sheet's folder>-<the sheet's name>.
study: null

# Which generated cohort runs when there is no sheet.
demo: slides

# Where masks, features and weights are kept. Studies that share it never compute them twice.
store: results/_store

# The models to train, all on the same folds. The first leads the report.
models: [ensemble, dsmirl, linear]

# camelyon16: show the DSMIRL paper's figures for that data set beside the study's own.
paper: null

# Training refuses to start if more than this share of the labelled samples is excluded.
max_excluded: 0.25

# auto: a GPU if there is one.
device: auto

# How many jobs share the tiling and the extraction. By default about one for 100 samples.
shards: null

# How slides are cut into tiles.
tiling:
  # Micrometres per pixel of a tile. 0.5 is about 20x, and 0.25 about 40x.
  mpp: 0.5
  # A tile's side in pixels.
  size: 256
  # The share of a tile's side that it has in common with its neighbour.
  overlap: 0.0
  # The least share of a tile that must be tissue.
  min_tissue: 0.25
  # Tiles that cannot be decoded are dropped. A slide that loses more than this share is excluded.
  max_corrupt: 0.1

# How CT volumes are cut into slices or patches.
ct:
  # Whole axial `slices`, or square `patches` of them.
  instances: slices
  # Millimetres per pixel of an instance. By default 1.5 for slices and 0.75 for patches.
  spacing: null
  # An instance's side in pixels. By default 256 for slices (384 mm) and 112 for patches (84 mm).
  size: null
  # The least distance in millimetres between the slices that are used. 0 uses every slice.
  step: 0.0
  # lung, mediastinum, brain, bone, or your own as {level: -600, width: 1500}. MR, PET and other values that
  # are not Hounsfield units need your own. A list of three becomes the red, green and blue channels.
  window: lung
  # The encoder sees nothing outside this. `lungs` is all that the ribs enclose, consolidation included. auto:
  # lungs under the lung window, else body.
  mask: auto
  # A DICOM series with gaps is excluded. `skip` uses the slices that it has, each at its own position.
  missing_slices: refuse

# The network that turns an instance into features.
encoder:
  # resnet50 (to its third stage, 1,024 values, as in CLAM and TRIDENT), resnet50_full, uni, uni2, virchow,
  # virchow2, h-optimus-0, h-optimus-1, h0-mini, midnight, prov-gigapath, phikon, phikon-v2, or any timm or
  # Hugging Face name.
  name: resnet50
  # A local .safetensors or .pth file, or a copy of the model's repository, in place of the download.
  weights: null
  # If given, weights with any other checksum are refused.
  sha256: null
  # auto: the fastest precision that agrees with float32 on the job's first tiles. half: 16 bits even where
  # the features differ a little more, down to a cosine of 0.99.
  precision: auto
  # Stain normalisation, fitted once for each slide. macenko is for H&E only.
  stain: none

# For a sheet of feature files from CLAM, TRIDENT or STAMP, which needs no slides and no encoder.
imported:
  # The encoder that made the features. CLAM's files do not name it.
  encoder: null
  # A tile's side in level-0 pixels, for CLAM's files when their `patches` folder is not beside them.
  tile_px: null

# How DSMIRL selects a bag's representatives.
airs:
  # How a bag is cut into sub-bags: spectral, kmeans, meanshift, dbscan or hierarchical.
  clustering: spectral
  # Sub-bags in a bag. auto: 4 for slides, else 2, as in the paper. meanshift and dbscan find their own.
  clusters: auto
  # learned: cluster the network's features at every step. frozen: cluster the encoder's, once.
  features: learned
  # dual: pool the representatives' features and predictions. label: only average their predictions.
  pooling: dual

# How every model is trained.
training:
  # Passes over the training bags. auto: 6, or as many more as make `min_steps`.
  epochs: auto
  # The fewest steps that `epochs: auto` takes, or that `patience` waits before it keeps an epoch. With no
  # negative class, DSMIRL and DSMIL take twice as many.
  min_steps: 200
  # Stop a member after this many epochs without a lower loss on its inner fold, and keep its best epoch. By
  # default the last is kept, so that the inner folds choose nothing before they calibrate.
  patience: null
  # AdamW's peak rate. It then falls along a cosine. auto: 0.256 over the width of the first layer.
  learning_rate: auto
  # AdamW's decay of the weights.
  weight_decay: 0.01
  # At each step all of a bag's features shift by one random vector of this many deviations, as a stain or a
  # scanner might shift them. This is what keeps a network from learning its patients by heart.
  bag_noise: 1.0
  # Dropout after each dense layer.
  dropout: 0.25
  # Bags in each step. auto: an eighth of the training bags, and at most 16.
  batch_size: auto
  # A larger bag is sampled down to this size at each training step. Predictions use all of it.
  max_instances: 65536

# The `benchmarks` target, which compares methods on tables of bags.
benchmarks:
  # A folder that holds the standard tables. Those that it lacks are downloaded.
  data: null
  # Standard tables by name, and your own by path (.csv, .tsv, .data, .arff or .mat).
  datasets: [musk1, musk2, fox, tiger, elephant]
  # The methods to compare.
  methods: [open_exponential, open_network, apr_iterated_discrim, apr_elim_kde, apr_elim_count, apr_gfs_all_positive,
      apr_all_positive, mi_neural_network, diverse_density, mi_svm, mi_graph, mi_kernel, bag_trees, blend,
      mi_net, attmil, dsmil, dsmirl, dsmirl_k3, dsmirl_k4]
  # How many times to cross-validate, each time on new folds.
  repeats: 5
  # How many times to cross-validate on shuffled labels, which shows what chance alone scores.
  shuffles: 1
  # Folds of each cross-validation.
  folds: 10
  # Decides the folds, the shuffles and every random start.
  seed: 0
