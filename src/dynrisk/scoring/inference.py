"""For a paper: hazard ratios, a likelihood-ratio test, and a test of proportional hazards."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError
from dynrisk.joint.fit import Fit
from dynrisk.joint.forecast import LIKELIHOOD_ERROR
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.prediction import JointPredictor
from dynrisk.kernels.batch import Batch
from dynrisk.kernels.lanes import unpack
from dynrisk.kernels.patient import Blocks
from dynrisk.numerics.rules import legendre
from dynrisk.scoring.checks import path_moments, read_with_outcomes


def hazard_ratios(fit: Fit | Posterior, cohort: Cohort, interval: float = 0.95) -> pd.DataFrame:
    """part, cause, term, sd, then per_unit and per_sd, each with its _lower and _upper limit.

    A covariate's SD is over patients. A marker term's is that of its underlying value over all time at risk.
    """
    histories, cause = read_with_outcomes(fit, cohort)
    structure, (nodes, weights, _) = fit.structure, legendre(4)
    mean, covariance = path_moments(fit, histories, cohort.event_time, cause)
    paths = structure.paths(cohort.event_time[:, None] * nodes)
    share = np.outer(cohort.event_time, weights) / cohort.event_time.sum()
    values = np.einsum("ntak,nk->nta", paths, mean)
    squares = (values - np.tensordot(share, values)) ** 2 + np.einsum("ntak,nkl,ntal->nta", paths, covariance, paths)
    spreads = {("association", term): sd for term, sd in zip(structure.terms, np.sqrt(np.tensordot(share, squares)))}
    spreads |= {
        ("hazard", n): sd
        for n, sd in zip(structure.covariate_names, structure.covariates(histories).std(axis=0, ddof=1))
    }
    rows = fit.summary(interval).query("part in ('hazard', 'association')").reset_index(drop=True)
    table = rows[["part", "cause", "term"]].assign(sd=[spreads[key] for key in zip(rows.part, rows.term)])
    with np.errstate(over="ignore"):  # a unit of slope, with time in days, can be beyond any float
        for name, step in ("per_unit", 1.0), ("per_sd", table.sd):
            for suffix, column in ("", "estimate"), ("_lower", "lower"), ("_upper", "upper"):
                table[name + suffix] = np.exp(rows[column] * step)
    return table


def likelihood_ratio_test(smaller: Fit, larger: Fit) -> pd.Series:
    """statistic, df and p, for maximum-likelihood fits of which the larger has all of the smaller's terms.

    Where random effects are added, the variance tested lies on a boundary and p is conservative.
    """
    if not (isinstance(smaller, Fit) and isinstance(larger, Fit)):
        raise InputError("The test needs two results of JointModel.fit. For posteriors, see dynrisk.compare.")
    if smaller.fingerprint != larger.fingerprint:
        raise InputError("The two models were fitted to different rows, outcomes or transforms of the marker.")
    small, large = smaller.structure, larger.structure
    nested = (
        set(small.labels) < set(large.labels)
        and set(small.trajectory.random.names) <= set(large.trajectory.random.names)
        and np.isin(small.knots, large.knots).all()
        and small.factor == large.factor
    )
    if not nested:
        raise InputError(
            "The second model must have every term and baseline knot of the first, and more. Otherwise compare .aic."
        )
    for fit in (smaller, larger):
        fit.warn_unless_converged()
    statistic, df = max(2 * (larger.loglik - smaller.loglik), 0.0), len(larger.theta) - len(smaller.theta)
    return pd.Series({"statistic": statistic, "df": df, "p": chdtrc(df, statistic)})


def proportional_hazards_test(fit: JointPredictor, cohort: Cohort) -> pd.DataFrame:
    """For each hazard and association term, a score test that its coefficient changes with time.

    The alternative adds the term times t / (t + median event time). Each patient's score for that is cleared of its
    regression on the model's own scores (Neyman's C(alpha) test), so it also holds at a posterior mean.
    Returns part, cause, term, z (positive if the coefficient grows) and p.
    """
    histories, cause = read_with_outcomes(fit, cohort)
    structure, n = fit.structure, len(histories)
    batch = structure.likelihood(histories, cohort.event_time, cause)
    rows = Blocks(*(unpack(field)[:n] for field in batch.blocks))
    times = cohort.event_time[:, None] * np.append(legendre(batch.n_past)[0], 1)
    trend = times / (times + np.median(cohort.event_time[cause > 0]))
    # The new terms get coefficients of 0. Covariates that vary with time go in as further baseline columns.
    rows = rows._replace(
        paths=np.concatenate([rows.paths, rows.paths * trend[..., None, None]], axis=2),
        baseline=np.concatenate([rows.baseline, rows.covariates[:, None] * trend[..., None]], axis=2),
    )
    gamma, alpha, splines = structure.coefficients(fit.theta)
    dense, first = np.hstack([gamma, alpha, 0 * alpha, splines, 0 * gamma]), structure.trajectory.n_parameters
    slots, theta = first + np.arange(dense.size).reshape(dense.shape), np.append(fit.theta[:first], dense)
    wider = Batch(rows, structure.index._replace(slots=slots), batch.n_past)
    wider.calibrate(lambda: wider.log_likelihoods(theta), LIKELIHOOD_ERROR, (3,))
    scores = wider.scores(theta)

    ends = np.cumsum([gamma.shape[1], alpha.shape[1], alpha.shape[1], splines.shape[1]])
    of_gamma, of_alpha, new_alpha, of_splines, new_gamma = np.split(slots, ends, axis=1)
    fitted = structure.index.slots >= 0
    own = scores[:, [*range(first), *np.hstack([of_gamma, of_alpha, of_splines])[fitted]]]
    own /= np.linalg.norm(own, axis=0) + 1e-300
    tested = scores[:, np.hstack([new_gamma, new_alpha])[fitted[:, : ends[1]]]]
    cleared = tested - own @ np.linalg.lstsq(own, tested)[0]
    z = cleared.sum(axis=0) / np.linalg.norm(cleared, axis=0)
    labels = [label for label in structure.labels if label[0] in ("hazard", "association")]
    return pd.DataFrame(labels, columns=["part", "cause", "term"]).assign(z=z, p=chdtrc(1, z**2))
