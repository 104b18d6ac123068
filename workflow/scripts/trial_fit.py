import dynrisk as dr
from dynrisk.study.jobs import start
from dynrisk.study.thesis.cohorts import joint_model
from dynrisk.study.trial.worlds import World

start(snakemake)
p = snakemake.params
cohort = World(p.source, snakemake.input.saved, p.seed).learning_cohort(p.learning)
model = joint_model(p.formulas, p.association)
model.sample(cohort, p.seed, priors=dr.Priors(**p.priors), **p.sampler).save(snakemake.output[0])
