import dynrisk as dr
from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.thesis.checking import check_fit
from dynrisk.study.thesis.cohorts import load_study_cohort

start(snakemake)
cohort = load_study_cohort(snakemake.params.source).learning
write_summaries(check_fit(dr.load(snakemake.input.posterior), cohort, snakemake.params.models), snakemake.output)
