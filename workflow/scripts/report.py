from dynrisk.study.jobs import start
from dynrisk.study.report import write_report

start(snakemake)
write_report(snakemake.params.chapters, snakemake.params.settings, snakemake.output.page, snakemake.output.chapters)
