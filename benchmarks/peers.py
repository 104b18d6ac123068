"""dynrisk beside R's JM, JMbayes, JMbayes2 and gmvjoint: CPU seconds on one core, after compilation.

    OMP_NUM_THREADS=1 ./run python benchmarks/peers.py [JOB ...]

A peer that is not installed is reported as such. DYNRISK_PROSTATE_DATA names the folder of the prostate data.
Posteriors are timed per effective draw of the slowest of beta, gamma, alpha, sigma and D, warm-up included.
The peer's effective size is that of a mean, and so is our bulk size; `_tails` is for the smaller of bulk and tail.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

from timing import pbc, pbc_table, spline_model, timed

import dynrisk as dr
from dynrisk.joint.diagnostics import effective_size

PROSTATE = os.environ.get("DYNRISK_PROSTATE_DATA", "")
PROSTATE_MODEL = {"marker": "y ~ time * X", "random": "~ time", "hazard": "~ X", "association": ["value", "slope"]}
PANEL = [f"{marker} ~ year" for marker in ("log(bili)", "albumin", "log(protime)", "log(ast)", "log(platelet)")]
MARKERS = {"three": PANEL[:3], "five": PANEL, "binary": [PANEL[0], dr.Marker("hepato ~ year", family="binomial")]}


def prostate() -> dr.Cohort:
    return dr.Cohort(f"{PROSTATE}/learning_visits.csv", f"{PROSTATE}/learning_subjects.csv", censored="censored")


def ml(name: str, model: dr.JointModel, cohort: dr.Cohort) -> dict[str, float]:
    seconds, fit = timed(lambda: model.fit(cohort), 7)
    return {name: seconds, "loglik": fit.loglik}


@cache
def warm() -> None:
    dr.JointModel("log(bili) ~ year").sample(pbc(), progress=False)


def sampled(name: str, model: dr.JointModel, cohort: dr.Cohort) -> tuple[dict[str, float], object]:
    warm()
    seconds, posterior = timed(lambda: model.sample(cohort, seed=1, cores=1, progress=False))
    table = posterior.summary().query("part != 'baseline'")
    draws = posterior.parameters().to_numpy().reshape(posterior.draws.shape)
    bulk = effective_size(draws[..., table.index]).min()
    return {name: seconds / bulk, f"{name}_tails": seconds / table.ess.min(), "rhat": table.rhat.max()}, posterior


def posterior_pbc() -> dict[str, float]:
    figures, posterior = sampled("posterior_pbc", spline_model("value", "slope"), pbc())
    at_risk = pbc_table().query("years > 5")
    return figures | {"risks": timed(lambda: posterior.predict(at_risk, 5, [1, 3], draws=200), 7)[0]}


def planning() -> dict[str, float]:
    cohort, patient = pbc(), pbc_table().query("id == 2")
    posterior, today = spline_model("value").sample(cohort, seed=1, progress=False), patient.year.iloc[5]
    candidates = [today + step / 5 for step in range(1, 6)]
    return {
        "cvdcl": timed(lambda: dr.compare({"value": posterior}, cohort, times=5, draws=200), 7)[0],
        "gain": timed(lambda: dr.information_gain(posterior, patient, today, candidates), 7)[0],
    }


def ml_pbc() -> dict[str, float]:
    """With JM's knot, and with none, which is the model of jmstate_peer.py."""
    model = partial(dr.JointModel, "log(bili) ~ year + age_c + female", "~ year", "~ age_c + female", "value")
    return ml("ml_pbc_no_knot", model([]), pbc()) | ml("ml_pbc", model([6.295688]), pbc())


def wide(name: str) -> dict[str, float]:
    method, markers = name.split("_")
    model = dr.JointModel(MARKERS[markers], "~ year", "~ age_c")
    return ml(name, model, pbc()) if method == "ml" else sampled(name, model, pbc())[0]


def posterior_periods() -> dict[str, float]:
    """Oedema, as last recorded, in the hazard. JMbayes2 gets the same as start and stop rows."""
    cohort = dr.Cohort(
        pbc_table(), time="year", event_time="years", censored=[0, 1], events={"death": 2}, varying="edema"
    )
    return sampled("posterior_periods", dr.JointModel(PANEL[0], "~ year", "~ age_c + edema"), cohort)[0]


JOBS = {
    "ml_pbc": ml_pbc,
    "ml_prostate": lambda: ml("ml_prostate", dr.JointModel(**PROSTATE_MODEL, baseline_knots=[4.796175]), prostate()),
    "posterior_pbc": posterior_pbc,
    "posterior_prostate": lambda: sampled("posterior_prostate", dr.JointModel(**PROSTATE_MODEL), prostate())[0],
    **{f"{way}_{name}": partial(wide, f"{way}_{name}") for way in ("ml", "posterior") for name in MARKERS},
    "posterior_periods": posterior_periods,
    "planning": planning,
}


def peer(job: str) -> dict[str, float]:
    if not shutil.which("Rscript"):
        print(f"{job}: R is not installed")
        return {}
    with tempfile.TemporaryDirectory() as folder:
        pbc_table().to_csv(table := Path(folder, "pbc.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), job, table, PROSTATE]
        run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        print(f"{job}: the peer did not run: {run.stderr.strip()[-300:]}")
        return {}
    return json.loads(run.stdout.splitlines()[-1])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Pareto k")
    warnings.simplefilter("ignore", dr.DataWarning)  # two of PBC's prothrombin times are gross
    for job in sys.argv[1:] or JOBS:
        if "prostate" in job and not PROSTATE:
            print(f"{job}: DYNRISK_PROSTATE_DATA is not set")
            continue
        ours, theirs = JOBS[job](), peer(job)
        for name, value in ours.items():
            other = theirs.get(name, float("nan"))
            ratio = "" if name in ("loglik", "rhat") or name not in theirs else f"{other / value:8.0f}x"
            print(f"{name:24} dynrisk {value:12.7g}   peer {other:12.7g} {ratio}", flush=True)
