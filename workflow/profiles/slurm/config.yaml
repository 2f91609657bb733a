# SLURM, through snakemake-executor-plugin-slurm. The rules ask for their own cores, memory, time and GPU.
executor: slurm
jobs: 50
local-cores: 2
latency-wait: 60
# A killed or pre-empted job starts again with more memory and time, and keeps what it had finished.
retries: 2
rerun-incomplete: true
keep-going: true

# If your cluster needs an account or partitions:
# default-resources:
#   slurm_account: my_lab
#   slurm_partition: cpu
# set-resources:
#   extract: {slurm_partition: gpu}
#   cluster: {slurm_partition: gpu}
#   train: {slurm_partition: gpu}
#   score: {slurm_partition: gpu}
