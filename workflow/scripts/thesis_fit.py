import dynrisk as dr
from dynrisk.study.jobs import start
from dynrisk.study.thesis.cohorts import joint_model, load_study_cohort

start(snakemake)
p = snakemake.params
model = joint_model(p.formulas, p.association)
model.sample(load_study_cohort(p.source).learning, p.seed, priors=dr.Priors(**p.priors), **p.sampler).save(
    snakemake.output[0]
)
