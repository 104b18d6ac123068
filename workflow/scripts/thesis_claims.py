from dynrisk.study.claims.verdicts import judge
from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start

start(snakemake)
write_summaries(judge(snakemake.params.cohorts, snakemake.params.seed), snakemake.output)
