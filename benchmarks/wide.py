"""The public functions with several markers, each family and each kind of follow-up: CPU seconds after compilation.

    PYTHONPATH=tests OMP_NUM_THREADS=1 ./run python benchmarks/wide.py [functions PATIENTS | follow_up | largest]

The cohorts come from the tests' own simulator.
"""

import resource
import sys
import warnings
from dataclasses import replace

import numpy as np
from joint.worlds import World
from timing import pbc, timed

import dynrisk as dr

FIVE = World(("gaussian",) * 5, {"death": {"x": 0.4, **{f"value(y{k})": 0.4 * (-0.7) ** k for k in range(5)}}})
WORLDS = {
    "one marker": World(),
    "five markers": FIVE,
    **{family: World((family,)) for family in ("student", "binomial", "ordinal", "poisson", "negative_binomial")},
    "detection limit": World(limits=(0.0, np.inf)),
    "delayed entry": World(latest_entry=4),
    "intervals": World(check_every=1),
    "changing strata": World(treatment_rate=0.3, stratum_ratio=2),
}


def functions(patients: str = "1000") -> None:
    for name, world in {"warm-up": World(("student",)), **WORLDS}.items():
        cohort, model, seconds = world.draw(int(patients), seed=1), world.model(), {}
        seconds["fit"], fit = timed(lambda c=cohort, m=model: m.fit(c, progress=False))
        table = cohort.subset(cohort.outcomes.at_risk(4.0)).patients()
        some, one = (table[table.id.isin(table.id.unique()[:n])] for n in (100, 1))
        jobs = {
            "all risks": lambda f=fit, t=table: f.predict(t, 4, [1, 3], interval=None),
            "100 with limits": lambda f=fit, t=some: f.predict(t, 4, [1, 3]),
            "100 markers": lambda f=fit, t=some: f.predict_marker(t, 4, [5, 6]),
            "plan": lambda f=fit, t=one: dr.plan_visits(f, t, 4, min_survival=0.8, max_wait=1),
            "residuals": lambda f=fit, c=cohort: dr.marker_residuals(f, c),
        }
        seconds |= {job: timed(work)[0] for job, work in jobs.items()}
        if name != "warm-up":
            print(f"{name:18}", "; ".join(f"{job} {value:.2g}" for job, value in seconds.items()), flush=True)


def follow_up() -> None:
    """What delayed entry and periods cost, on 2,000 patients; and PBC with two Gaussian and three binary markers."""
    late = World(latest_entry=4)
    visits, subjects = late.tables(2000, seed=1)
    from_start = replace(late, latest_entry=0).draw(2000, seed=1)
    plain, entered = (timed(lambda c=c: late.model().fit(c), 5)[0] for c in (from_start, late.cohort(visits, subjects)))
    print(f"fit from time 0 {plain:.3f}, with delayed entry {entered:.3f}: {entered / plain:.2f}x")
    visits, subjects = World().tables(2000, seed=1)
    for count in 10, 100:
        periods = subjects.loc[subjects.index.repeat(count)].reset_index(drop=True)
        place, dose = periods.index % count, np.random.default_rng(1).normal(size=len(periods))
        start, stop = periods.stop * (place / count), periods.stop * ((place + 1) / count)
        status = periods.status.where(place == count - 1, "censored")
        cohort = World().cohort(visits, periods.assign(start=start, stop=stop, status=status, dose=dose))
        model = dr.JointModel("y0 ~ time", "~ time", "~ x + dose")
        print(f"{count} periods a patient: {timed(lambda m=model, c=cohort: m.fit(c, progress=False))[0]:.2f}")
    signs = [dr.Marker(f"{sign} ~ year", family="binomial") for sign in ("hepato", "spiders", "ascites")]
    model = dr.JointModel(["log(bili) ~ year", "albumin ~ year", *signs], "~ year", "~ age_c")
    print(f"PBC, two Gaussian and three binary markers: {timed(lambda: model.fit(pbc(), progress=False))[0]:.1f}")


def largest() -> None:
    """100,000 patients with five markers."""
    FIVE.model().fit(FIVE.draw(300, seed=1))
    covariates = {"x": lambda rng, n: rng.integers(2, size=n)}
    cohort = dr.simulate(FIVE.truth(), 100_000, visits=range(8), covariates=covariates, seed=1)
    seconds, fit = timed(lambda: FIVE.model().fit(cohort, progress=False))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{cohort}: {seconds:.0f} s, {megabytes:.0f} MB at peak, converged: {fit.converged}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", dr.DataWarning)
    job, *arguments = sys.argv[1:] or ["functions"]
    {"functions": functions, "follow_up": follow_up, "largest": largest}[job](*arguments)
