# The simulated trial of schedules: models fitted to cohorts of each truth, then new patients by policy.

from dynrisk.study.trial import catalogue as trial_catalogue

TRUTHS = settings["trial"]["truths"]
TRIAL = f"{RESULTS}/schedule_trial"
TRIAL_DATA = summaries(TRIAL, trial_catalogue.SUMMARIES)
TRIAL_MODULES = ("bellman", "transitions", "trial", "trial_detection", "trial_outcomes", "visits")
CHAPTERS["trial"] = [chapter("trial", "schedule_trial", trial_catalogue.SOURCE)] if TRUTHS else []


rule trial_fit:
    input:
        unpack(trial_world),
    output:
        f"{TRIAL}/models/{{truth}}/{{model}}.dynrisk",
    log:
        f"{LOGS}/trial_fit/{{truth}}.{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/trial_fit/{{truth}}.{{model}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(10),
    params:
        source=lambda w: cohort_source(trial_cohort(w)),
        learning=lambda w: TRUTHS[w.truth]["learning"],
        formulas=trial_formulas,
        association=lambda w: MODELS[w.model],
        priors=lambda w: trial_cohort(w)["priors"],
        sampler=settings["thesis"]["sampler"],
        seed=settings["seed"],
    script:
        "../scripts/trial_fit.py"


rule trial_follow:
    input:
        code(*SUMMARIES, "selection", "scheduling", "study/trial/arms.py", "study/trial/results.py"),
        code(*(f"simulation/{name}.py" for name in TRIAL_MODULES)),
        unpack(trial_world),
        posteriors=trial_posteriors,
    output:
        **{name: f"{TRIAL}/truths/{{truth}}/{name}.csv" for name in TRIAL_DATA},
    log:
        f"{LOGS}/trial_follow/{{truth}}.log",
    benchmark:
        f"{BENCHMARKS}/trial_follow/{{truth}}.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(10 + settings["trial_patients"] // 50),
    params:
        source=lambda w: cohort_source(trial_cohort(w)),
        settings=lambda w: TRUTHS[w.truth],
        formulas=trial_formulas,
        associations=lambda w: pick(MODELS, *trial_models(w)),
        patients=settings["trial_patients"],
        learning_cohorts=settings["trial"].get("learning_cohorts"),
        seed=settings["seed"],
    script:
        "../scripts/trial_follow.py"


rule trial_summarise:
    input:
        code(*SUMMARIES),
        **{name: expand(rules.trial_follow.output[name], truth=TRUTHS) for name in TRIAL_DATA},
    output:
        **TRIAL_DATA,
        headline=f"{TRIAL}/summary.csv",
    log:
        f"{LOGS}/trial_summarise.log",
    benchmark:
        f"{BENCHMARKS}/trial_summarise.tsv"
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(2),
    script:
        "../scripts/trial_summarise.py"


use rule thesis_tables as trial_tables with:
    input:
        TRIAL_DATA.values(),
        code(*PRESENTATION, "study/trial/catalogue.py", "study/trial/tables.py"),
    output:
        presented(trial_catalogue.ITEMS, "table", TRIAL, "Trial of schedules"),
    log:
        f"{LOGS}/trial_tables.log",
    benchmark:
        f"{BENCHMARKS}/trial_tables.tsv"
    localrule: True
    params:
        stage="trial",
        source=trial_catalogue.SOURCE,
        options={},


use rule trial_tables as trial_figures with:
    input:
        TRIAL_DATA.values(),
        code(*PRESENTATION, "plots", "study/trial/catalogue.py", "study/trial/figures.py"),
    output:
        presented(trial_catalogue.ITEMS, "figure", TRIAL, "Trial of schedules"),
    log:
        f"{LOGS}/trial_figures.log",
    benchmark:
        f"{BENCHMARKS}/trial_figures.tsv"
    localrule: True
    params:
        kind="figure",


rule trial:
    input:
        rules.trial_summarise.output + rules.trial_tables.output + rules.trial_figures.output if TRUTHS else [],
