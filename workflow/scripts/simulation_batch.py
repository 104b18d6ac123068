from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.jobs import start
from dynrisk.study.simulation.replicates import run_replicates

start(snakemake)
p, w = snakemake.params, snakemake.wildcards
scenario = Scenario.from_settings(w.scenario, p.protocol, p.scenario)
run_replicates(scenario, range(int(w.first), int(w.last) + 1)).save(snakemake.output[0])
