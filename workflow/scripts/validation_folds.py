from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.validation.folds import validate

start(snakemake)
p = snakemake.params
write_summaries(validate(p.source, p.settings, p.sampler, p.seed), snakemake.output)
