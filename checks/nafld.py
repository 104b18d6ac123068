"""NAFLD on the scale of age, with HDL as the marker: fitted incidence beside the left-truncated Kaplan-Meier."""

from joint import survival_peers

fit, cohort, table = survival_peers.nafld_incidence()
print(f"{len(cohort)} patients, converged {fit.converged}")
print(table.round(4).to_string())
