"""How far saving moves a landmark model's risks, over small and odd cohorts; and what its coefficients still show."""

import warnings

import numpy as np
import pandas as pd

import dynrisk as dr

warnings.simplefilter("ignore", dr.ConvergenceWarning)
warnings.filterwarnings("ignore", ".*previous horizon by one event")


def cohort(rng, n, n_causes):
    """Skewed markers with strong effects of either sign, and causes that come early or late."""
    y, x = rng.gamma(4, 0.5, n) - 2, rng.normal(size=n)
    effects, shapes = rng.uniform(-1.2, 1.2, (n_causes, 2)), rng.uniform(0.5, 2, (n_causes, 1))
    rates = rng.uniform(0.02, 0.2, (n_causes, 1)) * np.exp(effects @ [y, x])
    latent, end = (rng.exponential(size=rates.shape) / rates) ** (1 / shapes), rng.uniform(0, 8, n)
    outcome = {
        "event_time": np.minimum(latent.min(axis=0), end),
        "status": (latent.argmin(axis=0) + 1) * (latent.min(axis=0) < end),
    }
    return dr.Cohort(pd.DataFrame({"id": range(n), "time": 0.0, "y": y, "x": x, **outcome}), outliers="keep")


rng, rows = np.random.default_rng(1), []
for n in 50, 300, 3000:
    for n_causes in 1, 2, 3:
        for _ in range(8):
            data, horizon = cohort(rng, n, n_causes), rng.uniform(0.5, 5)
            fit = dr.NaiveLandmark("y", hazard="~ x", landmarks=0, horizons=horizon).fit(data)
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always", dr.DataWarning)
                saved = fit.summarised()
            before, after = (each.predict(data, 0, horizon) for each in (fit, saved))
            moved = (after.upper - before.upper).abs() / (before.upper - before.lower)
            rows.append((n, n_causes, (after.risk - before.risk).abs().max(), moved.dropna().median(), bool(warned)))
table = pd.DataFrame(rows, columns=["patients", "causes", "risk", "upper", "warned"])
table["missed"], table["unwarned"] = table.risk > 0.001, (table.risk > 0.001) & ~table.warned
how = {"risk": "max", "upper": "median", "warned": "sum", "missed": "sum", "unwarned": "sum"}
print(table.groupby(["patients", "causes"]).agg(how).round(4))

# Two windows that differ by one event: the information times the change in the coefficients is that patient's score.
data, pairs = cohort(rng, 300, 1), []
events = np.flatnonzero(data.cause)[np.argsort(data.event_time[data.cause > 0])][20:50]
fit = dr.NaiveLandmark("y", hazard="~ x", landmarks=0, horizons=data.event_time[events]).fit(data).summarised()
x = fit.inputs.read(data).covariates["x"]
for patient, shorter, longer in zip(events[1:], fit.parts[0].cells, fit.parts[0].cells[1:]):
    score = np.linalg.solve(longer.roots[0] @ longer.roots[0].T, (longer.coefficients - shorter.coefficients)[0])
    pairs.append((x[patient], score[0] + longer.centre[0] + longer.baselines[0].means[0, 0]))
print(f"A covariate of the one patient by whom two cells differ is guessed to {np.std(np.diff(pairs)):.2f} SD")
