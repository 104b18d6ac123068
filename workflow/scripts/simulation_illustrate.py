from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.simulation.examples import illustrate

start(snakemake)
p = snakemake.params
write_summaries(illustrate(p.protocol, p.scenarios, p.patient), snakemake.output)
