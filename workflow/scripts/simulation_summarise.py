from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.simulation.summaries import summarise

start(snakemake)
p = snakemake.params
tables = summarise(p.protocol, p.scenarios, p.batches)
write_summaries(tables | {"headline": tables["summary"]}, snakemake.output)
