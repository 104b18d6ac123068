"""Write one small saved model of each kind, and their predictions: PYTHONPATH=tests python tests/saved/remake.py

Later releases must open these files. Once a format has been released, add files for the next rather than replace them.
"""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joint import examples

import dynrisk as dr
from dynrisk.io.storage import FORMAT_VERSION

FOLDER = Path(__file__).parent
START = pd.Timestamp("2020-01-01")
KINDS = ("truth", "fit", "posterior", "average", "naive", "two_stage", "pseudo_value", "supermodel", "dates")
KINDS += ("several", "stack", "pooled", "schedule")


def on_date(years):
    return START + pd.to_timedelta((years * 365.25).round(), unit="D")


def dated(visits):
    return visits.assign(date=on_date(visits.time)).drop(columns="time")


def every_kind(cohort, posteriors):
    """The models by kind, fitted on text ids. The one on dates also has a category, a spline and a factor."""
    visits, subjects = (table.assign(id="patient-" + table.id.astype(str)) for table in examples.tables(cohort))
    cohort = examples.cohort_of(visits, subjects)
    end, site = on_date(subjects.event_time + 0.01), subjects.index.map(lambda i: "ab"[i % 2])
    dates = {"inclusion": START, "last_contact": end, "event_date": end.where(subjects.status == "death")}
    on_dates = dr.Cohort.from_dates(dated(visits), subjects[["id", "x"]].assign(site=site, **dates))
    stated = examples.model(marker="y ~ ns(time, df=2) + scale(x)", hazard="~ site", association_factor="log(2 + time)")
    cells = {"hazard": "~ x", "landmarks": [2], "horizons": [3]}
    mixed = {"marker": "y ~ time + x", "random": "~ time", **cells}
    sign = dr.Marker("sign ~ time", "~ 1", family="binomial")
    several = dr.JointModel(["y ~ time", sign], "~ time", "~ x + strata(site)", "~ value(y) + value(sign):x")
    signs = visits.assign(sign=np.where(visits.index % 3 < visits.y, "yes", "no"))
    fit, members = examples.model().fit(cohort), {"joint": examples.model(), "naive": dr.NaiveLandmark("y", **cells)}
    costs = {"threshold": 0.15, "visit_cost": 0.005, "false_alarm_cost": 0.25}
    return {
        "several": several.fit(examples.cohort_of(signs, subjects.assign(site=site))),
        "stack": dr.Stack(members, landmarks=[2], horizons=[3]).fit(cohort),
        "pooled": dr.pool(
            [fit, examples.model().fit(examples.cohort_of(visits, subjects.assign(x=subjects.x.round())))]
        ),
        "schedule": dr.optimal_schedule(fit, {"x": 0.0}, duration=3, horizon=1, max_wait=1, seed=1, **costs),
        "truth": examples.truth(causes=("death", "relapse", "transplant"), **examples.EVERYTHING),
        "fit": fit,
        "posterior": posteriors["value"],
        "average": dr.ModelAverage(posteriors),
        "naive": dr.NaiveLandmark(marker="y", **cells).fit(cohort),
        "two_stage": dr.TwoStageLandmark(**mixed).fit(cohort, draws=50),
        "pseudo_value": dr.PseudoValueLandmark(**mixed).fit(cohort, draws=50),
        "supermodel": dr.LandmarkSupermodel("y", hazard="~ x", landmarks=[1, 2, 3], horizon=3).fit(cohort),
        "dates": stated.fit(on_dates),
    }


def predictions(kind, model):
    patients = examples.patients().query("id < 4")
    if kind == "dates":
        patients = dated(patients).assign(inclusion=START, site="b")
    if kind == "several":
        patients = patients.assign(sign="yes", site="b")
    if kind == "schedule":  # its expected loss stands in the place of a risk
        found = model.next_visits(model.model.inputs.read(patients, 2), 2)
        return found.assign(cause="any", risk=found.expected_loss, lower=found.wait, upper=found.wait)
    return model.predict(patients, 2, 3)


def main():
    cohort = examples.small_cohort()
    posteriors = {term: examples.model(association=term).sample(cohort, seed=1) for term in ("value", "area")}
    thinned = {k: replace(p, draws=p.draws[:, ::100], diverging=p.diverging[:, ::100]) for k, p in posteriors.items()}
    folder, tables = FOLDER / f"format_{FORMAT_VERSION}", []
    folder.mkdir(exist_ok=True)
    for kind, model in every_kind(cohort, thinned).items():
        model.save(folder / f"{kind}.dynrisk")
        tables.append(
            predictions(kind, dr.load(folder / f"{kind}.dynrisk"))[["id", "cause", "risk", "lower", "upper"]].assign(
                kind=kind
            )
        )
    pd.concat(tables).to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    warnings.simplefilter("error", dr.ConvergenceWarning)
    main()
