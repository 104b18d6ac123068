"""Whether models with many random effects, or with awkward markers, fit, predict and sample.

Arguments: the names of the cases (by default all).
"""

import sys
from dataclasses import replace

import numpy as np
from joint import references
from joint.worlds import World

import dynrisk as dr


def seven_markers():
    logged = [f"log({name}) ~ year" for name in ("bili", "protime", "ast", "platelet", "alk_phos", "chol")]
    return dr.JointModel([*logged, "albumin ~ year"], "~ year", "~ age_c"), references.pbc_cohort()


def ten_markers():
    """Four have a quadratic random effect that is truly absent, which makes 24 effects and a singular D."""
    world = World(("gaussian",) * 10, {"death": {f"value(y{k})": 0.3 * (-1) ** k for k in range(10)}})
    model = world.model()
    curved = [replace(marker, random="~ time + I(time ** 2)") for marker in model.markers[:4]]
    return replace(model, marker=[*curved, *model.markers[4:]]), world.draw(300, seed=1)


def no_overdispersion():
    return World(("negative_binomial",)).model(), World(("poisson",)).draw(150, seed=1)


def rare_level():
    world = World(("ordinal",))
    visits, subjects = world.tables(150, seed=1)
    visits.loc[visits.index[visits.y0 == 2][1:], "y0"] = 1
    return world.model(), world.cohort(visits, subjects)


CASES = {case.__name__: case for case in (seven_markers, no_overdispersion, rare_level, ten_markers)}
for name in sys.argv[1:] or CASES:
    model, cohort = CASES[name]()
    at_risk = cohort.subset(cohort.outcomes.at_risk(3.0))
    fit = model.fit(cohort, progress=False)
    risks = fit.predict(at_risk, 3, 2, interval=None).risk
    print(f"{name}: converged {fit.converged}, mean risk {risks.mean():.3f}", flush=True)
    posterior = model.sample(cohort, seed=1, progress=False)
    gaps = np.abs(posterior.predict(at_risk, 3, 2, interval=None).risk - risks)
    print(f"  R-hat {posterior.rhat.max():.4f}, effective size {posterior.ess.min():.0f}")
    print(f"  risks differ from the fit's by {gaps.mean():.3f} on average, {gaps.max():.3f} at most", flush=True)
