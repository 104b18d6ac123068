"""A patient's model probabilities, exactly and in rougher ways, to find what could make the thesis's swing.

The probability of a model changes from visit to visit only through p(the patient's values, no event so far | model).
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

from dynrisk.cohort.histories import Histories
from dynrisk.joint.posterior import Posterior
from dynrisk.selection.average import ModelAverage
from dynrisk.study.thesis.cohorts import StudyCohort, visit_times
from dynrisk.study.thesis.nested import PatientModel, is_plain

RUNS, EFFECT_DRAWS = 20, 200
THESIS, EXACT, NOISIEST = (
    "The thesis's Tables 3 and 7",
    "Exact",
    f"Mean of its (5.6) over {EFFECT_DRAWS} draws from N(0, D)",
)
# The thesis's probabilities of M1, M3 and M5 at each visit of patients 23 and 19, in hundredths.
_PRINTED = {
    1: {
        "M1": [13, 12, 32, 0, 0, 0, 2, 16, 90, 58],
        "M3": [48, 55, 59, 93, 97, 97, 6, 65, 3, 16],
        "M5": [39, 33, 9, 7, 3, 3, 92, 19, 7, 26],
    },
    2: {
        "M1": [11, 1, 9, 8, 4, 9, 8, 8, 14, 0],
        "M3": [62, 60, 59, 59, 74, 70, 69, 75, 72, 82],
        "M5": [28, 39, 32, 33, 22, 21, 24, 17, 14, 18],
    },
}


def printed_weights() -> pd.DataFrame:
    """The thesis's, with the columns of `patient_weights`."""
    rows = [
        (example, THESIS, 1, visit, model, share / 100)
        for example, models in _PRINTED.items()
        for model, shares in models.items()
        for visit, share in enumerate(shares, 1)
    ]
    return pd.DataFrame(rows, columns=["example", "way", "run", "visit", "model", "weight"])


def _rough_ways(
    model: Posterior, history: Histories, landmark: float, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Each way's name, and the log of the patient's factor in each of its runs."""
    if not is_plain(model, history):
        return
    thetas = model.thetas(1000)
    patient = PatientModel(model, history, np.vstack([model.theta, rng.choice(thetas, RUNS)]), landmark, np.zeros(0))

    def log_survival(draw: int, effects: np.ndarray) -> np.ndarray:
        hazards = patient.hazards(np.full(len(effects), draw), effects, patient.landmark)
        return -hazards.sum(axis=2) @ patient.width[: patient.landmark]

    def laplace(draw: int) -> tuple[float, float]:
        """The log density of the values, which is exact, and log survival at the effects that they point to."""
        covariance, residual = patient.root[draw] @ patient.root[draw].T, patient.seen - patient.fixed_part[draw]
        marginal = patient.z @ covariance @ patient.z.T + patient.sigma[draw] ** 2 * np.eye(len(residual))
        effects = covariance @ patient.z.T @ np.linalg.solve(marginal, residual)
        return multivariate_normal.logpdf(residual, cov=marginal), log_survival(draw, effects[None])[0]

    def monte_carlo() -> float:
        effects = rng.standard_normal((EFFECT_DRAWS, patient.z.shape[1])) @ patient.root[0].T
        values = norm.logpdf(patient.seen, patient.fixed_part[0] + effects @ patient.z.T, patient.sigma[0])
        return float(logsumexp(values.sum(axis=1) + log_survival(0, effects)))

    yield "Survival alone", np.array([laplace(0)[1]])
    yield "Effects integrated out, at the posterior mean", np.array([sum(laplace(0))])
    yield "Effects integrated out, at one posterior draw", np.array([sum(laplace(run + 1)) for run in range(RUNS)])
    yield NOISIEST, np.array([monte_carlo() for _ in range(RUNS)])


def patient_weights(posteriors: Mapping[str, Posterior], study: StudyCohort, seed: int) -> pd.DataFrame:
    """example, way, run, visit, model, weight: the examples' model probabilities, were the cohort's evidence equal."""
    average, rng, rows = ModelAverage(posteriors), np.random.default_rng(seed), []
    evidence = average.evidence().log_evidence.to_numpy()
    for example, patient in enumerate(study.examples, 1):
        history = average.inputs.read(patient)
        for visit, landmark in enumerate(visit_times(average, patient), 1):
            seen = history.until(landmark)
            rough = [dict(_rough_ways(model, seen, landmark, rng)) for model in average.members]
            exact = np.log(average.weights(patient, landmark).to_numpy()) - evidence
            factors = {EXACT: exact[:, None]} | {way: np.array([each[way] for each in rough]) for way in rough[0]}
            for way, logs in factors.items():
                for (place, run), weight in np.ndenumerate(softmax(logs, axis=0)):
                    rows.append((example, way, run + 1, visit, list(posteriors)[place], weight))
    return pd.DataFrame(rows, columns=["example", "way", "run", "visit", "model", "weight"])


def swings(weights: pd.DataFrame) -> pd.DataFrame:
    """cohort, example, way, swing: the widest range of one model's probability, as the median over runs."""
    keys = ["cohort", "example", "way"]
    ranges = weights.groupby([*keys, "run", "model"], sort=False).weight.agg(np.ptp)
    return ranges.groupby([*keys, "run"], sort=False).max().groupby(keys, sort=False).median().reset_index(name="swing")
