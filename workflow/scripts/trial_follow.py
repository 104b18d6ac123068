from dynrisk.study.files import read_models, write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.thesis.cohorts import joint_model
from dynrisk.study.trial.results import run_trial
from dynrisk.study.trial.worlds import World

start(snakemake)
p = snakemake.params
world, posteriors = World(p.source, snakemake.input.saved, p.seed), read_models(snakemake.input.posteriors)
models = {name: joint_model(p.formulas, terms) for name, terms in p.associations.items()}
tables = run_trial(world, models, posteriors, p.patients, p.learning_cohorts, p.settings)
write_summaries({name: t.assign(truth=snakemake.wildcards.truth) for name, t in tables.items()}, snakemake.output)
