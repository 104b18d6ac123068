# The thesis's claims, tested on the cohorts that repeat it. A user's own cohort has no part in this.

from dynrisk.study.claims import catalogue as claims_catalogue

REPEATING = {name: cohort for name, cohort in COHORTS.items() if not is_own(cohort)}
CLAIMS = f"{RESULTS}/thesis_claims"
CLAIMS_DATA = summaries(CLAIMS, claims_catalogue.SUMMARIES)
if REPEATING:
    CHAPTERS["thesis"].append(chapter("claims", "thesis_claims", claims_catalogue.SOURCE))


rule thesis_claims:
    input:
        [path for cohort in REPEATING.values() for path in cohort_inputs(cohort)],
        expand(ALL_THESIS_DATA + POSTERIORS, cohort=REPEATING),
        code("study/claims/verdicts.py"),
    output:
        **CLAIMS_DATA,
    log:
        f"{LOGS}/thesis_claims.log",
    benchmark:
        f"{BENCHMARKS}/thesis_claims.tsv"
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(10),
    params:
        cohorts=lambda w: {
            cohort_label(name, cohort): {
                "source": cohort_source(cohort),
                "summaries": expand(ALL_THESIS_DATA, cohort=name),
                "posteriors": expand(POSTERIORS, cohort=name),
            }
            for name, cohort in REPEATING.items()
        },
        seed=settings["seed"],
    script:
        "../scripts/thesis_claims.py"


use rule thesis_tables as thesis_claims_tables with:
    input:
        CLAIMS_DATA.values(),
        code(*PRESENTATION, "study/claims/catalogue.py", "study/claims/tables.py"),
    output:
        presented(claims_catalogue.ITEMS, "table", CLAIMS, "Thesis", "claims"),
    log:
        f"{LOGS}/thesis_claims_tables.log",
    benchmark:
        f"{BENCHMARKS}/thesis_claims_tables.tsv"
    localrule: True
    params:
        stage="claims",
        source=claims_catalogue.SOURCE,
        options={},


use rule thesis_claims_tables as thesis_claims_figures with:
    input:
        CLAIMS_DATA.values(),
        code(*PRESENTATION, "study/claims/catalogue.py", "study/claims/figures.py"),
    output:
        presented(claims_catalogue.ITEMS, "figure", CLAIMS, "Thesis", "claims"),
    log:
        f"{LOGS}/thesis_claims_figures.log",
    benchmark:
        f"{BENCHMARKS}/thesis_claims_figures.tsv"
    localrule: True
    params:
        kind="figure",


rule thesis:
    input:
        chapter_files(CHAPTERS["thesis"], RESULTS),
