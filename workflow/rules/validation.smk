# Cross-validation on each cohort: of the joint models that its comparison favours, and of landmark models.

from dynrisk.study.validation import catalogue as validation_catalogue
from dynrisk.study.workflow import validation_settings, wants_comparison

VALIDATED = {name: cohort for name, cohort in COHORTS.items() if cohort["validation"]}
VALIDATION = f"{RESULTS}/validation/{{cohort}}"
VALIDATION_DATA = summaries(VALIDATION, validation_catalogue.SUMMARIES)
CHAPTERS["validation"] = [
    cohort_chapter("validation", name, cohort, cohort["validation"]["note"], labels=cohort["labels"])
    for name, cohort in VALIDATED.items()
]


rule validation_folds:
    input:
        lambda w: cohort_inputs(COHORTS[w.cohort]),
        code(*SUMMARIES, "study/validation/folds.py"),
        comparison=lambda w: THESIS_DATA["compare"]["models"] if wants_comparison(COHORTS[w.cohort]) else [],
    output:
        **VALIDATION_DATA,
    log:
        f"{LOGS}/validation_folds/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/validation_folds/{{cohort}}.tsv"
    conda:
        CONDA
    threads: 2
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(20),
    params:
        source=lambda w: cohort_source(COHORTS[w.cohort]),
        settings=lambda w: validation_settings(COHORTS[w.cohort]),
        associations=lambda w: USED_MODELS if wants_comparison(COHORTS[w.cohort]) else {},
        sampler=settings["thesis"]["sampler"],
        seed=settings["seed"],
    script:
        "../scripts/validation_folds.py"


use rule thesis_tables as validation_tables with:
    input:
        VALIDATION_DATA.values(),
        code(*PRESENTATION, "study/validation/catalogue.py", "study/validation/tables.py"),
    output:
        presented(validation_catalogue.ITEMS, "table", VALIDATION, "Validation", "{cohort}"),
    log:
        f"{LOGS}/validation_tables/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/validation_tables/{{cohort}}.tsv"
    localrule: True
    params:
        stage="validation",
        options=lambda w: reader_options(COHORTS[w.cohort]),


use rule validation_tables as validation_figures with:
    input:
        VALIDATION_DATA.values(),
        code(*PRESENTATION, "study/validation/catalogue.py", "study/validation/figures.py"),
    output:
        presented(validation_catalogue.ITEMS, "figure", VALIDATION, "Validation", "{cohort}"),
    log:
        f"{LOGS}/validation_figures/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/validation_figures/{{cohort}}.tsv"
    localrule: True
    params:
        kind="figure",
        options=lambda w: pick(COHORTS[w.cohort], "labels"),


rule validation:
    input:
        expand(rules.validation_tables.output + rules.validation_figures.output, cohort=VALIDATED),
