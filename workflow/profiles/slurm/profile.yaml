# snakemake --profile workflow/profiles/slurm
# Each rule sets its own threads, memory and run time. See docs/cluster.md in dynrisk's repository.
executor: slurm
jobs: 100  # queued or running at once
local-cores: 2  # for the tables, figures and report, which stay on the submitting machine
retries: 2  # each with twice the memory and time
keep-going: true
latency-wait: 60  # seconds for a shared disk to show a job's output

# Without these, SLURM's defaults for your user apply.
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
