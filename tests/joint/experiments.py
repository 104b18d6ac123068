"""Experiments that return figures. The tests run them small, and the scripts in checks/ at full size."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joint import examples, repeated
from joint.brute_force import Plain, history_of
from scipy.special import logsumexp
from scipy.stats import multivariate_t

import dynrisk as dr
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.joint.likelihood import log_likelihoods
from dynrisk.joint.log_posterior import posterior_mode
from dynrisk.joint.search import Problem
from dynrisk.study.thesis.nested import nested_gain

TWO = ("death", "relapse")
THREE = (*TWO, "transplant")
CASES = {
    "one effect": {"q": 1},
    "two effects, two causes": {"causes": TWO, "association": ["value", "slope"]},
    "three effects, three causes": {"q": 3, "causes": THREE, **examples.EVERYTHING},
    "four effects": {"q": 4, "association": ["value", "slope", "area"]},
    "association factor": {"causes": TWO, "association": ["value", "area"], "association_factor": "log(1 + time)"},
    "curved baseline": {"baseline": [-2, -4, -2.5, -3, -2], "baseline_knots": [2.5]},
}


def case(name):
    """The truth, and its plain twin."""
    known = examples.truth(**CASES[name])
    return known, Plain(known, factor=np.log1p if known.model.association_factor else np.ones_like)


def likelihood_error(name, n):
    """The largest error in a patient's log-likelihood. The first patient has no visit."""
    known, plain = case(name)
    cohort = examples.cohort_from(known, n, seed=1)
    histories = known.inputs.read(cohort).until(np.where(np.arange(n), np.inf, -1))
    structure = replace(known.structure, time_nodes=36)
    ours = log_likelihoods(structure, histories, cohort.outcomes, known.theta, known.theta)
    rows = zip(examples.one_by_one(histories), cohort.event_time, cohort.cause)
    return np.abs(ours[:, 0] - [plain.log_likelihood(*row) for row in rows]).max()


def risk_error(known, plain, table, landmark, horizon=3.0, cells=120):
    """The largest error in a marginal risk."""
    ours = known.predict(table, landmark, horizon, interval=None).risk.to_numpy()
    exact = [plain.risk(history_of(rows, landmark), landmark, horizon, cells) for _, rows in table.groupby("id")]
    return np.abs(ours - np.concatenate(exact)).max()


def estimates(known, n, seeds, bayesian=False):
    """As `repeated.estimates`, for cohorts that the library simulates."""
    rows = []
    for seed in seeds:
        cohort = examples.cohort_from(known, n, seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", dr.ConvergenceWarning)  # marked, and kept in the figures
            method = partial(known.model.sample, seed=seed) if bayesian else known.model.fit
            rows.append(repeated.beside_truth(method(cohort, progress=False), known))
    return pd.concat(rows)


def log_posterior(model, cohort, priors=None):
    """The density that the sampler sees, and its mode."""
    return posterior_mode(Problem.of(model, cohort), priors or dr.Priors())


def importance_sample(model, cohort, n):
    """Draws of theta from a t around the mode, with their log weights. No chain is involved."""
    target, mode = log_posterior(model, cohort)
    proposal = multivariate_t(mode.point, 1.2 * mode.root @ mode.root.T, df=10, seed=1)
    xs = proposal.rvs(n)
    return target.thetas(xs), target(xs)[0] - proposal.logpdf(xs)


def log_mean_and_error(log_weights):
    weights = np.exp(log_weights - log_weights.max())
    return logsumexp(log_weights) - np.log(len(weights)), weights.std() / weights.mean() / np.sqrt(len(weights))


def cut_short(cohort, patient, time):
    """The cohort, with one patient censored at `time` and without their later visits."""
    visits, subjects = examples.tables(cohort)
    subjects.loc[patient, ["event_time", "status"]] = time, "censored"
    return examples.cohort_of(visits[(visits.id != cohort.ids[patient]) | (visits.time <= time)], subjects)


def refitted_cvdcl(posterior, cohort, patient, time):
    """One patient's term of cvDCL, from a real refit that knows of them only what was known at `time`."""
    end, cause = cohort.event_time[patient], cohort.cause[patient]
    refit = posterior.model.sample(cut_short(cohort, patient, time), patient, priors=posterior.priors, progress=False)
    history = refit.inputs.read(cohort).take(np.array([patient])).until(time)
    outcome, survived = (
        log_likelihoods(
            refit.structure, history, FollowUp.exact(*map(np.atleast_1d, follow_up)), refit.theta, refit.thetas(4000)
        )[0]
        for follow_up in ((end, cause), (time, 0))
    )
    return log_mean_and_error(outcome - survived)[0]


def beside_nested(model, patient, landmark, times, outer, inner):
    """The fast gain, the nested one, and the standard error of their difference."""
    fast = dr.information_gain(model, patient, landmark, [times], seed=1).iloc[0]
    slow, error = nested_gain(model, patient, landmark, times, outer, inner, seed=1)
    return fast.ekl, slow, np.hypot(error, fast.ekl_se)
