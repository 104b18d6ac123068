from dynrisk.study.files import read_models, write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.thesis.cohorts import load_study_cohort
from dynrisk.study.thesis.comparison import compare_models

start(snakemake)
p = snakemake.params
tables = compare_models(
    read_models(snakemake.input.posteriors), load_study_cohort(p.source).learning, p.times, p.shortlist
)
write_summaries(tables, snakemake.output)
