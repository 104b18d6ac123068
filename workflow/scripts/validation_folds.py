from dynrisk.io.text import read_csv
from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.validation.folds import favoured, validate

start(snakemake)
p = snakemake.params
chosen = favoured(read_csv(snakemake.input.comparison), p.associations) if p.associations else {}
write_summaries(validate(p.source, chosen | p.settings, p.sampler, p.seed), snakemake.output)
