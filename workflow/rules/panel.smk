# Cross-validation of joint models with different markers, on each cohort that lists some.

from dynrisk.study.panel import catalogue as panel_catalogue
from dynrisk.study.workflow import panel_settings

PANELS = {name: cohort for name, cohort in COHORTS.items() if cohort.get("panel")}
PANEL = f"{RESULTS}/panel/{{cohort}}"
PANEL_DATA = summaries(PANEL, panel_catalogue.SUMMARIES)
CHAPTERS["panel"] = [
    cohort_chapter("panel", name, cohort, cohort["panel"]["note"], labels=cohort["labels"])
    for name, cohort in PANELS.items()
]


rule panel_folds:
    input:
        lambda w: cohort_inputs(COHORTS[w.cohort]),
        code(*SUMMARIES, "study/panel/folds.py"),
    output:
        **PANEL_DATA,
    log:
        f"{LOGS}/panel_folds/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/panel_folds/{{cohort}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(20),
    params:
        source=lambda w: cohort_source(COHORTS[w.cohort]),
        settings=lambda w: panel_settings(COHORTS[w.cohort]),
        seed=settings["seed"],
    script:
        "../scripts/panel_folds.py"


use rule thesis_tables as panel_tables with:
    input:
        PANEL_DATA.values(),
        code(*PRESENTATION, "study/panel/catalogue.py", "study/panel/tables.py"),
    output:
        presented(panel_catalogue.ITEMS, "table", PANEL, "Panel of markers", "{cohort}"),
    log:
        f"{LOGS}/panel_tables/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/panel_tables/{{cohort}}.tsv"
    localrule: True
    params:
        stage="panel",
        options=lambda w: reader_options(COHORTS[w.cohort])
        | pick(panel_settings(COHORTS[w.cohort]), "formulas", "models"),


use rule panel_tables as panel_figures with:
    input:
        PANEL_DATA.values(),
        code(*PRESENTATION, "study/panel/catalogue.py", "study/panel/figures.py"),
    output:
        presented(panel_catalogue.ITEMS, "figure", PANEL, "Panel of markers", "{cohort}"),
    log:
        f"{LOGS}/panel_figures/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/panel_figures/{{cohort}}.tsv"
    localrule: True
    params:
        kind="figure",
        options=lambda w: pick(COHORTS[w.cohort], "labels"),


rule panel:
    input:
        chapter_files(CHAPTERS["panel"], RESULTS),
