"""For a paper: hazard ratios, a likelihood-ratio test, and a test of proportional hazards."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design
from dynrisk.joint.fit import Fit
from dynrisk.joint.likelihood import Likelihood
from dynrisk.joint.links import Hazard
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.prediction import JointPredictor
from dynrisk.landmark.fit import LandmarkFit
from dynrisk.landmark.ratios import landmark_ratios
from dynrisk.landmark.supermodel_fit import SupermodelFit
from dynrisk.markers.association import Association
from dynrisk.markers.quadrature import FIT_ERROR
from dynrisk.numerics.rules import legendre
from dynrisk.scoring.checks import path_moments, read_with_outcomes


def hazard_ratios(fit: Fit | Posterior, cohort: Cohort, interval: float = 0.95) -> pd.DataFrame:
    """part, cause, term, sd, then per_unit and per_sd, each with its _lower and _upper limit.

    A covariate's SD is over patients. A marker term's is that of its underlying value over all time at risk.
    """
    if isinstance(fit, LandmarkFit | SupermodelFit):
        return landmark_ratios(fit, cohort, interval)
    histories, cause = read_with_outcomes(fit, cohort)
    structure, (nodes, weights, _) = fit.structure, legendre(4)
    mean, covariance = path_moments(fit, histories, cohort.event_time, cause)
    links, times = structure.links, cohort.event_time[:, None] * nodes
    share, functions = np.outer(cohort.event_time, weights) / cohort.event_time.sum(), links.on_grid(histories, times)
    values = links.columns(histories, mean, times)
    loadings = np.einsum("ntr,ark,na->ntak", functions, links.weights[..., :-1], links.multipliers(histories))
    squares = (values - np.tensordot(share, values)) ** 2 + np.einsum(
        "ntak,nkl,ntal->nta", loadings, covariance, loadings
    )
    spreads = np.where(links.is_association, np.sqrt(np.tensordot(share, squares)), values[:, 0].std(axis=0, ddof=1))
    rows = fit.summary(interval).iloc[structure.column_slots].reset_index(drop=True)
    table = rows[["part", "cause", "term"]].assign(sd=spreads)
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
        and all(
            set(s.random.names) <= set(g.random.names) for s, g in zip(small.trajectory.paths, large.trajectory.paths)
        )
        and np.isin(small.baseline.knots, large.baseline.knots).all()
        and smaller.model.association_factor == larger.model.association_factor
    )
    if not nested:
        raise InputError(
            "The second model must have every term and baseline knot of the first, and more. Otherwise compare .aic."
        )
    for fit in (smaller, larger):
        fit.warn_unless_converged()
    statistic, df = max(2 * (larger.loglik - smaller.loglik), 0.0), larger.n_parameters - smaller.n_parameters
    return pd.Series({"statistic": statistic, "df": df, "p": chdtrc(df, statistic)})


def proportional_hazards_test(fit: JointPredictor, cohort: Cohort) -> pd.DataFrame:
    """For each hazard and association term, a score test that its coefficient changes with time.

    The alternative adds the term times t / (t + median event time). Each patient's score for that is cleared of its
    regression on the model's own scores (Neyman's C(alpha) test), so it also holds at a posterior mean.
    Returns part, cause, term, z (positive if the coefficient grows) and p.
    """
    histories, cause = read_with_outcomes(fit, cohort)
    structure, time = fit.structure, fit.inputs.layout.time
    trend = (f"I(`{time}` / (`{time}` + {np.median(cohort.event_time[cause > 0])}))", 0)

    def doubled(design: Design) -> Design:
        names = design.names + tuple(f"{name} by time" for name in design.names)
        of_time = design.of_time + tuple((*product, trend) for product in design.of_time)
        return Design(names, of_time, design.of_covariates * 2, design.memory)

    hazards = tuple(
        Hazard(doubled(h.covariates), Association(doubled(h.association.design), h.association.features * 2), h.strata)
        for h in structure.hazards
    )
    wider = replace(structure, hazards=hazards)
    fitted = np.array([label in structure.labels for label in wider.labels])
    theta = np.zeros(len(fitted))
    theta[fitted] = fit.theta
    likelihood = Likelihood(wider, histories, replace(cohort.outcomes, cause=cause))
    scores = likelihood.calibrated(theta, FIT_ERROR).scores(theta)
    own, tested = scores[:, fitted], scores[:, ~fitted]
    own /= np.linalg.norm(own, axis=0) + 1e-300
    cleared = tested - own @ np.linalg.lstsq(own, tested)[0]
    z = cleared.sum(axis=0) / np.linalg.norm(cleared, axis=0)
    labels = [label[:3] for label in structure.labels if label[0] in ("hazard", "association")]
    return pd.DataFrame(labels, columns=["part", "cause", "term"]).assign(z=z, p=chdtrc(1, z**2))
