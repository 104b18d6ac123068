# The slides' simulation study: batches of replicates for each scenario, their summaries, tables and figures.

from dynrisk.study.simulation import catalogue as simulation_catalogue
from dynrisk.study.simulation.config import replicates_of, with_sweeps

STUDY = settings["simulation"]
SCENARIOS = with_sweeps(pick(STUDY["scenarios"], *STUDY.get("use_scenarios", STUDY["scenarios"])))
PROTOCOL = STUDY["protocol"] | pick(settings, "seed")
SIMULATION = f"{RESULTS}/simulation"
BATCHES = {
    name: [
        f"{SIMULATION}/batches/{name}/{batch}.npz"
        for batch in simulation_catalogue.batch_names(replicates_of(each, settings["replicates"]), STUDY["batch_size"])
    ]
    for name, each in SCENARIOS.items()
}
SIMULATION_DATA = {part: summaries(SIMULATION, names) for part, names in simulation_catalogue.SUMMARIES.items()}
# Each subject's own row is for readers: the figures need only the quantiles.
SHOWN_SIMULATION_DATA = [path for part in SIMULATION_DATA.values() for name, path in part.items() if name != "subjects"]
CHAPTERS["simulation"] = [chapter("simulation", "simulation", simulation_catalogue.SOURCE)]


rule simulation_batch:
    input:
        code("study/simulation/replicates.py"),
    output:
        f"{SIMULATION}/batches/{{scenario}}/{{first}}-{{last}}.npz",
    log:
        f"{LOGS}/simulation_batch/{{scenario}}.{{first}}-{{last}}.log",
    benchmark:
        f"{BENCHMARKS}/simulation_batch/{{scenario}}.{{first}}-{{last}}.tsv"
    wildcard_constraints:
        scenario=r"\w+",
        first=r"\d+",
        last=r"\d+",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(5 + STUDY["batch_size"] // 5),
    params:
        protocol=PROTOCOL,
        scenario=lambda w: pick(SCENARIOS[w.scenario], "generating", "fitted", "flexible", "intervals", "point_of"),
    script:
        "../scripts/simulation_batch.py"


rule simulation_summarise:
    input:
        [path for paths in BATCHES.values() for path in paths],
        code(*SUMMARIES, "study/simulation/summaries.py"),
    output:
        **SIMULATION_DATA["summarise"],
        headline=f"{SIMULATION}/summary.csv",
    log:
        f"{LOGS}/simulation_summarise.log",
    benchmark:
        f"{BENCHMARKS}/simulation_summarise.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(5),
    params:
        protocol=PROTOCOL,
        scenarios=SCENARIOS,
        batches=BATCHES,
    script:
        "../scripts/simulation_summarise.py"


rule simulation_illustrate:
    input:
        code(*SUMMARIES, "study/simulation/examples.py"),
    output:
        **SIMULATION_DATA["illustrate"],
    log:
        f"{LOGS}/simulation_illustrate.log",
    benchmark:
        f"{BENCHMARKS}/simulation_illustrate.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(5),
    params:
        protocol=PROTOCOL,
        scenarios={name: pick(each, "generating", "fitted", "illustrate") for name, each in SCENARIOS.items()},
        patient=STUDY["example_patient"],
    script:
        "../scripts/simulation_illustrate.py"


rule simulation_tables:
    input:
        SHOWN_SIMULATION_DATA,
        code(*PRESENTATION, "study/simulation/catalogue.py", "study/simulation/tables.py"),
    output:
        presented(simulation_catalogue.ITEMS, "table", SIMULATION, "Simulation"),
    log:
        f"{LOGS}/simulation_tables.log",
    benchmark:
        f"{BENCHMARKS}/simulation_tables.tsv"
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(2),
    params:
        stage="simulation",
        kind="table",
        folder=lambda w, output: str(Path(output[0]).parents[1]),
        source=simulation_catalogue.SOURCE,
        options={},
    script:
        "../scripts/present.py"


use rule simulation_tables as simulation_figures with:
    input:
        SHOWN_SIMULATION_DATA,
        code(*PRESENTATION, "study/simulation/figures.py"),
    output:
        presented(simulation_catalogue.ITEMS, "figure", SIMULATION, "Simulation"),
    log:
        f"{LOGS}/simulation_figures.log",
    benchmark:
        f"{BENCHMARKS}/simulation_figures.tsv"
    localrule: True
    params:
        kind="figure",


rule simulation:
    input:
        rules.simulation_summarise.output,
        rules.simulation_tables.output,
        rules.simulation_figures.output,
