from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.thesis.cohorts import load_study_cohort
from dynrisk.study.thesis.description import describe

start(snakemake)
write_summaries(describe(load_study_cohort(snakemake.params.source), snakemake.params.hazard), snakemake.output)
