from dynrisk.study.jobs import start
from dynrisk.study.publication import redraw

start(snakemake)
redraw(snakemake.input[0], snakemake.params.redrawn)
