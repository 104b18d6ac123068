# The thesis on each cohort: five posteriors, their comparison, the example patients' plans and checks of fit.

from dynrisk.study.thesis import catalogue as thesis_catalogue
from dynrisk.study.workflow import (
    cohort_inputs,
    cohort_label,
    cohort_source,
    figure_options,
    is_own,
    model_settings,
    reader_options,
    time_unit,
)

COHORTS, MODELS = settings["cohorts"], settings["thesis"]["models"]
USED_MODELS = pick(MODELS, *settings["thesis"].get("use_models", MODELS))
THESIS = f"{RESULTS}/thesis/{{cohort}}"
POSTERIORS = [f"{THESIS}/models/{model}.dynrisk" for model in USED_MODELS]
THESIS_DATA = {part: summaries(THESIS, names) for part, names in thesis_catalogue.SUMMARIES.items()}
ALL_THESIS_DATA = [path for part in THESIS_DATA.values() for path in part.values()]
CHAPTERS["thesis"] = [
    cohort_chapter("thesis", name, cohort, cohort["note"], **figure_options(cohort)) for name, cohort in COHORTS.items()
]


rule thesis_describe:
    input:
        lambda w: cohort_inputs(COHORTS[w.cohort]),
        code(*SUMMARIES, "study/thesis/description.py"),
    output:
        **THESIS_DATA["describe"],
    log:
        f"{LOGS}/thesis_describe/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/thesis_describe/{{cohort}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(5),
    params:
        source=lambda w: cohort_source(COHORTS[w.cohort]),
        hazard=lambda w: COHORTS[w.cohort]["hazard"],
    script:
        "../scripts/thesis_describe.py"


rule thesis_fit:
    input:
        lambda w: cohort_inputs(COHORTS[w.cohort]),
    output:
        f"{THESIS}/models/{{model}}.dynrisk",
    log:
        f"{LOGS}/thesis_fit/{{cohort}}.{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/thesis_fit/{{cohort}}.{{model}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(10),
    params:
        source=lambda w: cohort_source(COHORTS[w.cohort]),
        formulas=lambda w: model_settings(COHORTS[w.cohort]),
        association=lambda w: MODELS[w.model],
        priors=lambda w: COHORTS[w.cohort]["priors"],
        sampler=settings["thesis"]["sampler"],
        seed=settings["seed"],
    script:
        "../scripts/thesis_fit.py"


rule thesis_compare:
    input:
        lambda w: cohort_inputs(COHORTS[w.cohort]),
        code(*SUMMARIES, "study/thesis/comparison.py"),
        posteriors=POSTERIORS,
    output:
        **THESIS_DATA["compare"],
    log:
        f"{LOGS}/thesis_compare/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/thesis_compare/{{cohort}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(10),
    params:
        source=lambda w: cohort_source(COHORTS[w.cohort]),
        times=lambda w: COHORTS[w.cohort].get("times"),
        shortlist=settings["thesis"]["shortlist"],
    script:
        "../scripts/thesis_compare.py"


rule thesis_plan:
    input:
        lambda w: cohort_inputs(COHORTS[w.cohort]),
        code(*SUMMARIES, "study/thesis/examples.py"),
        posteriors=POSTERIORS,
        models=THESIS_DATA["compare"]["models"],
    output:
        **THESIS_DATA["plan"],
    log:
        f"{LOGS}/thesis_plan/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/thesis_plan/{{cohort}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(10),
    params:
        source=lambda w: cohort_source(COHORTS[w.cohort]),
        limits=lambda w: pick(COHORTS[w.cohort], "max_wait") | pick(settings["thesis"], "min_survival"),
        nested=settings["thesis"]["nested"],
        seed=settings["seed"],
    script:
        "../scripts/thesis_plan.py"


rule thesis_check:
    input:
        lambda w: cohort_inputs(COHORTS[w.cohort]),
        code(*SUMMARIES, "study/thesis/checking.py"),
        posteriors=POSTERIORS,
        models=THESIS_DATA["compare"]["models"],
    output:
        **THESIS_DATA["check"],
    log:
        f"{LOGS}/thesis_check/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/thesis_check/{{cohort}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(10),
    params:
        source=lambda w: cohort_source(COHORTS[w.cohort]),
        models=USED_MODELS,
    script:
        "../scripts/thesis_check.py"


rule thesis_tables:
    input:
        ALL_THESIS_DATA,
        code(*PRESENTATION, "study/thesis/tables.py"),
    output:
        presented(thesis_catalogue.ITEMS, "table", THESIS, "Thesis", "{cohort}"),
    log:
        f"{LOGS}/thesis_tables/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/thesis_tables/{{cohort}}.tsv"
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(2),
    params:
        stage="thesis",
        kind="table",
        folder=lambda w, output: str(Path(output[0]).parents[1]),
        source=lambda w: cohort_label(w.cohort, COHORTS[w.cohort]),
        options=lambda w: reader_options(COHORTS[w.cohort])
        | pick(COHORTS[w.cohort], "published")
        | {"formulas": model_settings(COHORTS[w.cohort]), "models": USED_MODELS, "unit": time_unit(COHORTS[w.cohort])},
    script:
        "../scripts/present.py"


use rule thesis_tables as thesis_figures with:
    input:
        ALL_THESIS_DATA,
        code(*PRESENTATION, "study/thesis/catalogue.py", "study/thesis/figures.py"),
    output:
        presented(thesis_catalogue.ITEMS, "figure", THESIS, "Thesis", "{cohort}"),
    log:
        f"{LOGS}/thesis_figures/{{cohort}}.log",
    benchmark:
        f"{BENCHMARKS}/thesis_figures/{{cohort}}.tsv"
    localrule: True
    params:
        kind="figure",
        options=lambda w: figure_options(COHORTS[w.cohort]),
