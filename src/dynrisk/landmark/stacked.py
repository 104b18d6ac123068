"""Cox regression on the stacked rows of several landmarks, with errors clustered by patient."""

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.landmark.cox import PartialLikelihood, maximum
from dynrisk.landmark.pieces import piece_of
from dynrisk.landmark.regression import NEVER, Regression, relative_hazard, symmetric_root, too_few


def fit_stacked(
    rows: FollowUp,
    event: np.ndarray,
    patient: np.ndarray,
    columns: np.ndarray,
    strata: list[slice],
    edges: np.ndarray,
    level: np.ndarray,
    lengths: np.ndarray,
) -> Regression:
    """One cause's log baseline hazards and coefficients. Rows are in order of their stratum and their `stop`.

    `level` (strata, pieces) numbers the baseline hazard between two `edges`. It is the sum of Breslow's jumps there
    over that level's `lengths`. The covariance is the sum over patients of their squared influence.
    """
    n_levels, n_patients = len(lengths), patient.max() + 1
    fitted = [(own, levels) for own, levels in zip(strata, level) if event[own].any()]
    likelihoods = [PartialLikelihood(rows.stop[own], event[own], columns[own], rows.entry[own]) for own, _ in fitted]
    if flag := too_few(len(np.unique(patient[event]))):
        beta, root, _ = Regression.without_covariates(columns.shape[1], flag)
    else:
        beta, root, flag = maximum(likelihoods, columns)

    totals, drifts = np.zeros(n_levels), np.zeros((n_levels, len(beta)))
    direct, scores = np.zeros((n_patients, n_levels)), np.zeros((n_patients, len(beta)))
    for (own, levels), likelihood in zip(fitted, likelihoods):
        x, whose, events, tie = columns[own], patient[own], likelihood.events, likelihood.tie
        relative = relative_hazard(x @ beta)
        sums = likelihood.at_risk(relative[:, None] * likelihood.with_one)
        jumps, means = likelihood.counts / sums[:, 0], sums[:, 1:] / sums[:, :1]
        residuals = likelihood.accrued(jumps[:, None] * means) - x * likelihood.accrued(jumps)[:, None]
        residuals *= relative[:, None]
        residuals[events] += x[events] - means[tie]
        np.add.at(scores, whose, residuals)
        of_step = levels[piece_of(edges, likelihood.times)]
        for number in np.unique(of_step):
            inside = of_step == number
            totals[number], drifts[number] = jumps @ inside, (jumps * inside) @ means
            martingale = -relative * likelihood.accrued(inside * jumps / sums[:, 0])
            martingale[events] += (inside / sums[:, 0])[tie]
            direct[:, number] = np.bincount(whose, martingale, n_patients)

    seen = totals > 0
    log_hazards = np.full(n_levels, NEVER)
    log_hazards[seen] = np.log(totals[seen] / lengths[seen])
    on_beta = scores @ root @ root.T
    influence = np.hstack([(direct - on_beta @ drifts.T) / np.where(seen, totals, 1), on_beta])
    covariance = np.zeros((influence.shape[1],) * 2) if flag else influence.T @ influence
    return Regression(np.append(log_hazards, beta), symmetric_root(covariance), flag)
