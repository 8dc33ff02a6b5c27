# snakemake --profile workflow/profiles/slurm --configfile config/paper.yaml
# Without GPUs, add: --config device=cpu
#
# The rules ask for GPUs, memory and time themselves, and for more on each retry.
executor: slurm
jobs: 50
local-cores: 4
retries: 2
keep-going: true
rerun-incomplete: true
scheduler: greedy
latency-wait: 60
show-failed-logs: true

default-resources:
  mem_mb: 2000
  runtime: 30
  # Set these two here. Left out, they are your cluster's defaults.
  # slurm_partition: gpu
  # slurm_account: my_project
