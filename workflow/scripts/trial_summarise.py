import pandas as pd

from dynrisk.io.text import read_csv
from dynrisk.study.files import write_summaries
from dynrisk.study.jobs import start
from dynrisk.study.trial.catalogue import SUMMARIES

start(snakemake)
tables = {name: pd.concat(map(read_csv, snakemake.input[name])) for name in SUMMARIES}
write_summaries(tables | {"headline": tables["outcomes"]}, snakemake.output)
