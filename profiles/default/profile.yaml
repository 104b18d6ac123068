# What plain `snakemake` does. Snakemake looks for this only here, beside the Snakefile. The command line overrides it.
cores: all
rerun-incomplete: true  # redo the jobs that were running when a run was killed
quiet: [reason, host]  # `--quiet host` shows why each job runs. Quieting `rules` would hide errors.
show-failed-logs: true
