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
rerun-triggers: [mtime, code]
latency-wait: 60
show-failed-logs: true

# Send jobs in batches. With `--group-components batch=1`, each job goes alone.
group-components:
  batch: 100000

# Fill in the lines below. Left out, the account and both partitions are your cluster's defaults.
default-resources:
  mem_mb: 2000
  runtime: 30
  # slurm_account: my_project
  # slurm_partition: my_cpu_partition

# set-resources:
#   encode: &gpu {slurm_partition: my_gpu_partition}
#   local_models: *gpu
#   features: *gpu
#   align: *gpu
#   cooperate: *gpu
#   federate: *gpu
#   analyse: *gpu
