from dynrisk.io.text import read_csv
from dynrisk.study.files import read_models, write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.thesis.checking import check_fit
from dynrisk.study.thesis.cohorts import load_study_cohort, winning_model

start(snakemake)
p = snakemake.params
posterior = read_models(snakemake.input.posteriors)[winning_model(read_csv(snakemake.input.models))]
write_summaries(check_fit(posterior, load_study_cohort(p.source).learning, p.models), snakemake.output)
