# snakemake --profile workflow/profiles/slurm    (see docs/cluster.md)
executor: slurm
jobs: 50
local-cores: 2
latency-wait: 60
keep-going: true
# A training job that reaches its time limit saves and fails; each retry carries on from there.
retries: 5
rerun-incomplete: true

default-resources:
  mem_mb: 16000
  runtime: 120  # minutes
  # slurm_account: my-project
  # slurm_partition: cpu

# `train` takes its GPUs, nodes, memory and time from the run's `gpus`, `nodes`, `memory_mb` and
# `minutes`. A value here overrides them for all runs.
set-resources:
  ingest:
    mem_mb: 8000
  # train:
  #   slurm_partition: gpu
  # encode:
  #   slurm_partition: gpu
  # mine:
  #   slurm_partition: gpu
  # evaluate:
  #   slurm_partition: gpu
  # evaluate_elsewhere:
  #   slurm_partition: gpu
