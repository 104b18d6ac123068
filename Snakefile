# The dynrisk study. `snakemake` runs all of it; config.yaml says what that is.

from snakemake.utils import min_version

min_version("9.19")


configfile: "config.yaml"


report: "workflow/report/study.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/thesis.smk"
include: "workflow/rules/claims.smk"
include: "workflow/rules/simulation.smk"
include: "workflow/rules/validation.smk"
include: "workflow/rules/panel.smk"
include: "workflow/rules/trial.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.output,
        chapter_files(REPORTED, RESULTS),  # named here too, so that a deleted one is made again


include: "workflow/rules/messages.smk"
