"""Make one stage's tables, or its figures, from its summaries."""

from dynrisk.study.chapters import present
from dynrisk.study.jobs import start

start(snakemake)
p = snakemake.params
present(p.stage, p.kind, list(snakemake.input), p.folder, p.source, p.options)
