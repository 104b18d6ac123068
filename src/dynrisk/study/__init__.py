"""The Snakemake study's configuration, tables and report. Private: it may change in any release."""
