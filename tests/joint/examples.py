"""Small models with polynomial trajectories, which `brute_force` can follow without the library."""

import numpy as np
import pandas as pd

import dynrisk as dr
from dynrisk.cohort.histories import Histories

POWERS = ("Intercept", "time", "I(time ** 2)", "I(time ** 3)")
FOLLOW_UP = 6.0
VISITS = np.arange(0, FOLLOW_UP, 0.75)
ALPHA = {"value": 0.8, "slope": 1.2, "area": 0.1}
EVERYTHING = {
    "hazard": {"death": "~ x", "relapse": "~ 1", "transplant": "~ x + I(x ** 2)"},
    "association": {"death": ["value", "slope"], "relapse": ["area"], "transplant": ["value", "slope", "area"]},
}


def model(q=2, **changes):
    marker, random = " + ".join(POWERS[1 : max(q, 2)]), " + ".join(["1", *POWERS[1:q]])
    return dr.JointModel(**{"marker": f"y ~ {marker} + x", "random": f"~ {random}", "hazard": "~ x", **changes})


def truth(q=2, causes=("death",), strength=1.0, baseline=-3.0, sigma=0.3, **changes):
    """`strength` multiplies every association."""
    stated = model(q, **changes)

    def of(setting, cause):
        chosen = setting[cause] if isinstance(setting, dict) else setting
        return chosen.removeprefix("~ ").split(" + ") if isinstance(chosen, str) else chosen

    gamma, sds = {"x": 0.4, "I(x ** 2)": -0.2}, np.array([0.9, 0.25, 0.03, 0.004])[:q]
    return stated.with_parameters(
        marker={**dict(zip(POWERS[: max(q, 2)], [0.5, 0.15, -0.02, 0.002])), "x": 0.3},
        sigma=sigma,
        covariance=np.outer(sds, sds) * (0.25 + 0.75 * np.eye(q)),
        hazard={c: {term: gamma[term] for term in of(stated.hazard, c) if term != "1"} for c in causes},
        association={
            c: {term: ALPHA[term] * strength * (-0.6) ** k for term in of(stated.association, c)}
            for k, c in enumerate(causes)
        },
        baseline={c: np.add(baseline, -0.2 * k) for k, c in enumerate(causes)},
        follow_up=FOLLOW_UP,
    )


def cohort_from(known, n, seed, visits=VISITS):
    covariates = {"x": lambda rng, n: rng.normal(size=n)}
    return dr.simulate(
        known, n, visits=visits, covariates=covariates, censoring=lambda r, n: r.uniform(2, 9, n), seed=seed
    )


def small_cohort():
    return cohort_from(truth(), 120, seed=1)


def tables(cohort):
    """Copies of the visits and subjects of a simulated cohort."""
    return cohort.rows.table.copy(), cohort.subjects.copy()


def cohort_of(visits, subjects):
    return dr.Cohort(visits, subjects, censored="censored")


def in_units(table, time=1.0, scale=1.0, shift=0.0, x_scale=1.0, x_shift=0.0):
    changes = {"time": (time, 0), "event_time": (time, 0), "y": (scale, shift), "x": (x_scale, x_shift)}
    return table.assign(**{name: table[name] * a + b for name, (a, b) in changes.items() if name in table})


def cohort_in_units(cohort, **units):
    return cohort_of(*(in_units(table, **units) for table in tables(cohort)))


def patient(times=(0, 0.7, 1.5, 2), values=(0.8, 1.3, 1.2, 1.7), x=0.5, id=1):
    return pd.DataFrame({"id": id, "time": np.array(times, float), "y": np.array(values, float), "x": x})


def patients():
    """Rising, falling, seen once, and first seen too late for any landmark."""
    rest = [patient([0, 1, 1.8], [0.3, -0.2, -0.4], -1.0, 2), patient([0], [1.5], 0.0, 3), patient([5.9], [1], 1.0, 4)]
    return pd.concat([patient(), *rest], ignore_index=True)


def hard_cohort(seed):
    """263 patients, about 70 events, and spline random effects too small for their short follow-up to show well."""
    spline = "ns(time, knots=[1], bounds=[0, 2.7])"
    known = dr.JointModel(f"y ~ {spline} + age * female", f"~ {spline}", "~ age * female").with_parameters(
        marker={
            "Intercept": 2.4,
            f"{spline}[1]": 0.1,
            f"{spline}[2]": 0.1,
            "age": 0.03,
            "female": 0.3,
            "age:female": 0,
        },
        sigma=0.35,
        covariance=np.diag([1, 0.3, 0.15]) ** 2,
        hazard={"event": {"age": -0.01, "female": -0.3, "age:female": 0}},
        association={"event": {"value": 1.2}},
        baseline={"event": -7.3},
        follow_up=2.7,
    )
    covariates = {"age": lambda r, n: r.normal(67, 13, n), "female": lambda r, n: 1.0 * (r.random(n) < 0.28)}
    return dr.simulate(
        known,
        263,
        visits=np.arange(11) / 4,
        covariates=covariates,
        censoring=lambda r, n: r.uniform(1.6, 3, n),
        seed=seed,
    )


HARD_MODEL = dr.JointModel("y ~ ns(time, df=2) + age * female", "~ ns(time, df=2)", "~ age * female")
THESIS_PRIORS = dr.Priors(10, 10, 10, standardise=False, error_variance=(6.1, 0.78), wishart_df=3)


def one_by_one(histories: Histories):
    """Each patient's times, values and x."""
    mine = (histories.patient == i for i in range(len(histories)))
    return [(histories.time[m], histories.value[m], x) for m, x in zip(mine, histories.covariates["x"])]
