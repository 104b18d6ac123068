from dynrisk.study.files import read_models, write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.trial.arms import run_trial
from dynrisk.study.trial.worlds import World

start(snakemake)
p = snakemake.params
world, posteriors = World(p.source, snakemake.input.saved, p.seed), read_models(snakemake.input.posteriors)
write_summaries(run_trial(snakemake.wildcards.truth, world, posteriors, p.patients, p.settings), snakemake.output)
