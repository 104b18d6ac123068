import dynrisk as dr
from dynrisk.study.jobs import start
from dynrisk.study.trial.worlds import World

start(snakemake)
p = snakemake.params
cohort = World(p.source, snakemake.input.saved, p.seed).learning_cohort(p.learning)
model = dr.JointModel(**p.formulas, association=p.association)
model.sample(cohort, p.seed, priors=dr.Priors(**p.priors), **p.sampler).save(snakemake.output[0])
