# Announce each job in one line. Snakemake would list its files, among them dozens of source files.

for each_rule in workflow.rules:
    each_rule.message = "{rule} {wildcards}"
