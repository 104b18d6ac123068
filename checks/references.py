"""Our distance from R's reference values, and the convergence of the five default posteriors on PBC."""

from joint import references

for association in references.ASSOCIATIONS:
    print("JM", association, references.pbc_from_jm(association))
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
