"""Our distance from R's reference values and from lifelines, and the convergence of the posteriors on PBC."""

from joint import references, survival_peers

for association in references.ASSOCIATIONS:
    print("JM", association, references.pbc_from_jm(association))
print("joineRML", references.from_joinerml())
for name in references.MIXED_MODELS:
    print("mixed model,", name, references.family_from_r(name))
for name in survival_peers.CASES:
    print("lifelines,", name, survival_peers.from_lifelines(name))
if (references.PROSTATE / "joint_ml.json").exists():
    print("JM, two causes", references.from_prostate())
    for kind in "naive", "two_stage", "pseudo_value":
        print("R,", kind, references.from_prostate_landmarks(kind))
    print("printed, two_stage", references.from_prostate_landmarks("two_stage", printed=True))
for association in references.ASSOCIATIONS:
    posterior = references.pbc_posterior(association)
    print(association, f"R-hat {posterior.rhat.max():.4f}, effective size {posterior.ess.min():.0f}", flush=True)
    if association in ("value", "value+slope"):
        print("JMbayes2", references.from_jmbayes2(posterior, association))
    if association == "value+slope":
        print("risks", references.from_pbc_risks(posterior), "gains", references.from_pbc_gains(posterior))
for name in references.PANELS:
    posterior = references.panel_model(name).sample(references.pbc_cohort(), seed=1, progress=False)
    print(name, f"R-hat {posterior.rhat.max():.4f}, effective size {posterior.ess.min():.0f}")
    print("JMbayes2", references.panel_from_jmbayes2(posterior, name), flush=True)
