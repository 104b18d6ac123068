from dynrisk.io.text import read_csv
from dynrisk.study.files import read_models, write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.thesis.cohorts import load_study_cohort
from dynrisk.study.thesis.examples import follow_examples

start(snakemake)
p = snakemake.params
posteriors, models = read_models(snakemake.input.posteriors), read_csv(snakemake.input.models)
write_summaries(
    follow_examples(posteriors, models, load_study_cohort(p.source), p.limits, p.nested, p.seed), snakemake.output
)
