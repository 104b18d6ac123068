from dynrisk.study.jobs import start
from dynrisk.study.publication import publish

start(snakemake)
publish(snakemake.params.results, snakemake.params.published)
