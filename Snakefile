"""The dynrisk study. `snakemake` runs all of it; config.yaml says what that is."""

from snakemake.utils import min_version

min_version("9.0")


configfile: "config.yaml"


report: "workflow/report/study.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/thesis.smk"


rule all:
    default_target: True
    input:
        rules.thesis.input,
