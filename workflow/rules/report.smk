# One page with everything, the published copy, and its figures drawn again.

REPORTED = [each for stage in CHAPTERS if stage in settings["stages"] for each in CHAPTERS[stage]]
PUBLISHED = f"{RESULTS}/published"


rule report:
    input:
        chapter_files(REPORTED, RESULTS),
        code("study/report.py", "study/report.html", "study/report.css"),
    output:
        page=f"{RESULTS}/report.html",
        chapters=f"{RESULTS}/chapters.json",
    log:
        f"{LOGS}/report.log",
    benchmark:
        f"{BENCHMARKS}/report.tsv"
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(2),
    params:
        chapters=REPORTED,
        settings=settings,
    script:
        "../scripts/report.py"


rule figures:
    input:
        chapter_files(REPORTED, RESULTS, "figure"),


# These two declare no output. They run only when named, and Snakemake never deletes the published copy.
rule publish:
    input:
        page=rules.report.output.page,
        files=rules.report.input,
    log:
        f"{LOGS}/publish.log",
    benchmark:
        f"{BENCHMARKS}/publish.tsv"
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(2),
    params:
        results=lambda w, input: str(Path(input.page).parent),
        published=lambda w: PUBLISHED,
    script:
        "../scripts/publish.py"


rule redraw:
    input:
        f"{PUBLISHED}/chapters.json",
    log:
        f"{LOGS}/redraw.log",
    benchmark:
        f"{BENCHMARKS}/redraw.tsv"
    localrule: True
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=megabytes(1000),
        runtime=minutes(5),
    params:
        redrawn=lambda w: f"{RESULTS}/redrawn",
    script:
        "../scripts/redraw.py"
