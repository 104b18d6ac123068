"""A model with any markers, from its definition: paths are lines, and sums run over many draws of the effects.

Follow-up runs from 1 to 6. The hazard has strata and a covariate that changes, and it shares no code with the library.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, softmax

import dynrisk as dr

START, END, TODAY, TREATED_AT = 1.0, 6.0, 2.0, 1.5
FIXED, SIGMA, SIZE, CUT = {"Intercept": 0.2, "time": 0.1, "treated": -0.4}, 0.4, 3.0, 1.5
BASELINE, TREATMENT, ALPHA = {"a": -4.0, "b": -3.0}, 0.5, (0.8, 0.5, -0.3)


def covariance(markers):
    return np.kron(0.3 + 0.7 * np.eye(markers), [[0.5, 0.03], [0.03, 0.06]])


def truth(families):
    names = [f"y{k}" for k in range(len(families))]
    markers = [
        dr.Marker(f"{name} ~ time + treated", family=family, **({"levels": [0, 1, 2]} if family == "ordinal" else {}))
        for name, family in zip(names, families)
    ]

    def of(value, *kinds):
        return {name: value for name, family in zip(names, families) if family in kinds}

    return dr.JointModel(markers, "~ time", "~ treated + strata(centre, levels=['a', 'b'])").with_parameters(
        marker=dict.fromkeys(names, FIXED),
        sigma=of(SIGMA, "gaussian", "student"),
        size=of(SIZE, "negative_binomial"),
        cuts=of([CUT], "ordinal"),
        covariance=covariance(len(names)),
        hazard={"death": {"treated": TREATMENT}},
        association={"death": {f"value({name})": alpha for name, alpha in zip(names, ALPHA)}},
        baseline={"death": BASELINE},
        start=START,
        follow_up=END,
        varying=["treated"],
    )


def patient(markers):
    values = {f"y{k}": [0, 1] for k in range(markers)}
    return pd.DataFrame({"id": 1, "time": [START, TREATED_AT], "treated": [0, 1], "centre": "b", **values})


def _distribution(family, m):
    """Something with `rvs`, and `logpdf` or `logpmf`."""
    match family:
        case "gaussian":
            return stats.norm(m, SIGMA)
        case "student":
            return stats.t(4, m, SIGMA)
        case "poisson":
            return stats.poisson(np.exp(m))
        case "negative_binomial":
            return stats.nbinom(SIZE, SIZE / (SIZE + np.exp(m)))
    return stats.logistic(m)


def _log_density(family, y, m):
    given = _distribution(family, m)
    if family in ("binomial", "ordinal"):
        cuts = np.array([-np.inf, 0, CUT if family == "ordinal" else np.inf, np.inf])
        return np.log(expit(m - cuts[np.int_(y)]) - expit(m - cuts[np.int_(y) + 1]))
    return given.logpdf(y) if family in ("gaussian", "student") else given.logpmf(y)


def _draw(family, m, rng):
    value = _distribution(family, m).rvs(random_state=rng)
    return np.digitize(value, [0] if family == "binomial" else [0, CUT]) if family in ("binomial", "ordinal") else value


def _paths(effects, times):
    """Shape (markers, draws, times)."""
    fixed = FIXED["Intercept"] + FIXED["time"] * times + FIXED["treated"] * (times >= TREATED_AT)
    return fixed + effects.T[0::2, :, None] + effects.T[1::2, :, None] * times


def posterior(families, n, rng):
    """Nearly equally weighted draws given the patient's visits and no event today, and their survival to each edge."""
    effects = rng.multivariate_normal(np.zeros(2 * len(families)), covariance(len(families)), 40 * n)
    seen = zip(families, _paths(effects, np.array([START, TREATED_AT])))
    log_weight = sum(_log_density(family, np.array([0, 1]), m).sum(axis=1) for family, m in seen)
    effects, first = np.unique(effects[rng.choice(len(effects), n, p=softmax(log_weight))], axis=0, return_counts=True)
    edges = np.linspace(START, END, 51)
    middles = (edges[1:] + edges[:-1]) / 2
    log_hazard = BASELINE["b"] + TREATMENT * (middles > TREATED_AT)
    log_hazard = log_hazard + np.tensordot(ALPHA[: len(families)], _paths(effects, middles), 1)
    survival = np.exp(-np.cumsum(np.exp(log_hazard) * np.diff(edges), axis=1))[:, edges[1:] >= TODAY - 1e-9]
    weight = first * survival[:, 0]
    return effects, weight / weight.sum(), survival / survival[:, :1], edges[edges >= TODAY - 1e-9]


def nested_gain(families, measured, visits, outer, inner, rng):
    """EKL and its standard error: values are drawn from the posterior, and each reweights the inner draws."""
    effects, weight, survival, edges = posterior(families, inner, rng)
    outcome, opens = np.column_stack([-np.diff(survival), survival[:, -1]]), edges + 1e-9
    source, log_likelihood, gain = rng.choice(len(weight), outer, p=weight), 0.0, np.zeros(outer)
    for visit, following in zip(visits, [*visits[1:], np.inf]):
        paths = _paths(effects, np.array([visit]))[..., 0]
        for k in measured:
            y = _draw(families[k], paths[k, source], rng)
            distinct, which = np.unique(y, return_inverse=True)
            log_likelihood = log_likelihood + _log_density(families[k], distinct[:, None], paths[k])[which]
        before, after = weight @ outcome, softmax(log_likelihood + np.log(weight), axis=1) @ outcome
        later, own = opens > visit, (opens > visit) & (opens < following)
        ratio = after[:, own] / after[:, later].sum(axis=1, keepdims=True) / (before[own] / before[later].sum())
        # The second part has mean 0, and takes out most of the noise where a later visit ends the term.
        expected = before[own] / before[later].sum() * after[:, later].sum(axis=1, keepdims=True)
        gain += (after[:, own] * np.log(ratio) - after[:, own] + expected).sum(axis=1)
    return gain.mean(), gain.std() / np.sqrt(outer)
