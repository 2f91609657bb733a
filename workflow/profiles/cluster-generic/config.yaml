# Any other scheduler, through snakemake-executor-plugin-cluster-generic. These commands are for PBS Pro.
executor: cluster-generic
cluster-generic-submit-cmd: >-
  qsub -V -j oe -N bagflow
  -l select=1:ncpus={threads}:mem={resources.mem_mb}mb:ngpus={resources.gpu}
  -l walltime={resources.runtime}:00
cluster-generic-cancel-cmd: qdel
# Takes a job's id and prints running, success or failed, so that a job that the scheduler kills is retried.
cluster-generic-status-cmd: pbs-status.sh
default-resources: {gpu: 0}
jobs: 50
local-cores: 2
latency-wait: 60
retries: 2
rerun-incomplete: true
keep-going: true
