from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.panel.folds import compare_panels

start(snakemake)
p = snakemake.params
write_summaries(compare_panels(p.source, p.settings, p.seed), snakemake.output)
